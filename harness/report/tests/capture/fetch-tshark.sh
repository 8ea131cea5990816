#!/bin/sh
# Unpacks tshark, with whatever this Debian machine lacks to run it, into the folder $1. Needs no root.
set -eu
umask 022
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

# Wireshark 4.0 needs this file for Lua, and Debian links to it by its absolute path.
if [ -f "$work/root/etc/wireshark/init.lua" ]; then
    ln -sf ../../../etc/wireshark/init.lua "$work/root/usr/share/wireshark/init.lua"
fi

cat > "$work/root/tshark" << 'END'
#!/bin/sh
# For root, tshark takes no data folder and so no Lua. Relative paths let another user in whatever lies above.
cd "$(dirname "$0")"
[ "$(id -u)" != 0 ] || unprivileged="setpriv --reuid=65534 --regid=65534 --clear-groups"
libraries=lib/$(uname -m)-linux-gnu
exec $unprivileged env LD_LIBRARY_PATH="usr/$libraries:$libraries" WIRESHARK_DATA_DIR=usr/share/wireshark \
    usr/bin/tshark "$@"
END
chmod +x "$work/root/tshark"
# Another run of the tests may have been quicker.
mv -T "$work/root" "$1" || [ -x "$1/tshark" ]
