#!/bin/sh
# Builds a Debian package into the target folder, and prints its path.
set -eu
cd "$(dirname "$0")/.."
cargo build --release --locked
target=${CARGO_TARGET_DIR:-target}
program=$target/release/hfi1-sim
version=$("$program" --version | cut -d ' ' -f 2)

staging=$(mktemp -d)
trap 'rm -r "$staging"' EXIT
umask 022
root=$staging/root
mkdir "$root"
share=$root/usr/share

install -Ds "$program" "$root/usr/bin/hfi1-sim"
install -Dm 644 -t "$share/doc/hfi1-sim" README.md CHANGELOG.md LICENSE-*
cp -R --no-preserve=mode docs "$share/doc/hfi1-sim"
install -Dm 755 dist/serve.sh "$root/usr/libexec/hfi1-sim/serve"
install -Dm 644 dist/vfio-user.json "$share/vfio-user/50-hfi1-sim.json"
"$program" man "$share/man/man1"
gzip -9n "$share"/man/man1/*
for place in bash:bash-completion/completions/hfi1-sim zsh:zsh/vendor-completions/_hfi1-sim \
    fish:fish/vendor_completions.d/hfi1-sim.fish; do
    "$program" completions "${place%:*}" | install -Dm 644 /dev/stdin "$share/${place#*:}"
done

install -Dm 644 /dev/stdin "$root/DEBIAN/control" << END
Package: hfi1-sim
Version: $version
Architecture: amd64
Maintainer: ${DEBFULLNAME:-Local build} <${DEBEMAIL:-root@localhost}>
Depends: libc6 (>= $(getconf GNU_LIBC_VERSION | cut -d ' ' -f 2)), libgcc-s1, apt, debian-archive-keyring
Description: digital twin of the Omni-Path HFI 100 network adapter
 It is served to QEMU over vfio-user, and Linux's hfi1 driver takes it for the card.
END
package=$target/hfi1-sim_${version}_amd64.deb
dpkg-deb --root-owner-group --build "$root" "$package" >&2
echo "$package"
