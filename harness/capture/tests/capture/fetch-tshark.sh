#!/bin/sh
# Unpacks tshark, with whatever this Debian machine lacks to run it, into the folder $1. Needs no root.
set -eu
work=$(mktemp -d "$1.XXXXXX")
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$work/cache/archives/partial" "$work/root"

# The host's hooks, such as the one that cleans a container's cache, concern the host's own lists.
printf '#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n' > "$work/apt.conf"
private_apt() {
    apt-get -qq -c "$work/apt.conf" -o Dir::State::lists="$work/lists" -o Dir::Cache="$work/cache" \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none "$@"
}
private_apt update
private_apt install --download-only --no-install-recommends tshark
for package in "$work"/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$work/root"
done

# Wireshark 4.0 defines Lua's constants in an init.lua, which root's tshark looks for only where it is installed.
find "$work/root" -name init.lua -type f -exec sed '/^ *dofile(/d' {} + > "$work/root/constants.lua"

cat > "$work/root/tshark" << 'END'
#!/bin/sh
root=$(dirname "$0")
libraries=usr/lib/$(uname -m)-linux-gnu
export LD_LIBRARY_PATH="$root/$libraries:$root/${libraries#usr/}" WIRESHARK_DATA_DIR="$root/usr/share/wireshark"
exec "$root/usr/bin/tshark" -X "lua_script:$root/constants.lua" "$@"
END
chmod +x "$work/root/tshark"
# Another run of the tests may have been quicker.
mv -T "$work/root" "$1" || [ -x "$1/tshark" ]
