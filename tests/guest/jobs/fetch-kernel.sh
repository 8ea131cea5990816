# shellcheck shell=sh
# fetch-kernel.sh SUITE SERIES FOLDER
#
# Leaves the newest kernel of that series in an older Debian as FOLDER/linux.deb, unless that is there already.
set -eu
mkdir -p "$3"
cd "$3"
[ ! -e linux.deb ] || exit 0

# shellcheck disable=SC2016 # apt expands it.
mirror=${HFI1_SIM_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | head -n 1)}
mkdir -p lists/partial
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" > sources.list
cat > apt.conf << END
Dir::Etc::SourceList "$PWD/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::State::lists "$PWD/lists";
Dir::State::status "/dev/null";
Dir::Cache "$PWD";
Acquire::Languages "none";
APT::Sandbox::User "root";
END
apt-get -qq -c apt.conf update
package=$(apt-cache -c apt.conf pkgnames "linux-image-$2." | grep -E -- '-[0-9]+-amd64$' | sort -V | tail -n 1)
apt-get -qq -c apt.conf download "$package"
mv "$package"_*.deb linux.deb
