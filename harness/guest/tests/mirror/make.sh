#!/bin/sh
# Makes the archive in this folder again, and signs it with a key that is then thrown away.
set -eu
cd "$(dirname "$0")"
GNUPGHOME=$(mktemp -d)
export GNUPGHOME
trap 'gpgconf --kill gpg-agent; rm -r "$GNUPGHOME"' EXIT
gpg='gpg --batch --yes --quiet --faked-system-time 20200101T000000'
$gpg --passphrase '' --quick-generate-key 'Test archive' ed25519 sign never
$gpg --armor --export > key.asc

# package NAME VERSION: makes its file, and prints its stanza.
package() {
    file=pool/$1-$2.txt
    echo "$1 $2" > "$file"
    printf 'Package: %s\nVersion: %s\nArchitecture: amd64\nFilename: %s\nSize: %s\nSHA256: %s\n\n' \
        "$1" "$2" "$file" "$(wc -c < "$file")" "$(sha256sum "$file" | cut -d ' ' -f 1)"
}

# sign SUITE [FIELD]
sign() (
    cd "dists/$1"
    {
        printf 'Origin: Test\nSuite: %s\nArchitectures: amd64\nComponents: main non-free-firmware\n%b' "$1" "${2:-}"
        printf 'Date: Wed, 01 Jan 2020 00:00:00 UTC\nValid-Until: Wed, 08 Jan 2020 00:00:00 UTC\nSHA256:\n'
        for list in */binary-amd64/Packages; do
            echo " $(sha256sum "$list" | cut -d ' ' -f 1) $(wc -c < "$list") $list"
        done
    } | $gpg --digest-algo SHA256 --clearsign > InRelease
)

for component in trixie/main trixie/non-free-firmware trixie-backports/main; do
    mkdir -p pool "dists/$component/binary-amd64"
done
package both 1 > dists/trixie/main/binary-amd64/Packages
package non-free 1 > dists/trixie/non-free-firmware/binary-amd64/Packages
{ package both 2; package new 2; } > dists/trixie-backports/main/binary-amd64/Packages
sign trixie
sign trixie-backports 'NotAutomatic: yes\nButAutomaticUpgrades: yes\n'
