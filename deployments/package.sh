#!/bin/sh
# Packs one binary, sluice or sluice-agent, as an archive and as a .deb. `make dist` calls it from the repository's root.
set -eu
binary=$1 version=$2 arch=$3 out=$4
package=${binary##*/}
[ -e "deployments/debian/$package.control" ] || { echo "$binary must be called sluice or sluice-agent" >&2; exit 1; }

command -v dpkg-deb >/dev/null || { echo "make dist needs dpkg-deb, from the package dpkg" >&2; exit 1; }
umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$out"

add_manual() {
	mkdir -p "$1/deployments"
	for item in README.md LICENSE docs; do
		if [ -e "$item" ]; then cp -R "$item" "$1"; fi
	done
	cp -R deployments/systemd deployments/kubernetes deployments/prometheus deployments/grafana "$1/deployments"
	chmod -R u=rwX,go=rX "$1"
}

name=${package}_${version}_linux_$arch
add_manual "$work/$name"
install -m 755 "$binary" "$work/$name/$package"
tar -C "$work" --owner=0 --group=0 --numeric-owner --sort=name -czf "$out/$name.tar.gz" "$name"

root=$work/deb
add_manual "$root/usr/share/doc/$package"
install -D -m 755 "$binary" "$root/usr/bin/$package"
install -D -m 644 "deployments/systemd/$package.service" "$root/lib/systemd/system/$package.service"
install -D -m 640 "deployments/systemd/$package.env" "$root/etc/sluice/$package.env"
size=$(du -sk "$root" | cut -f1)
sums=$(cd "$root" && find usr lib -type f -exec md5sum {} +)
mkdir "$root/DEBIAN"
for script in postinst prerm postrm; do
	sed "s/@PACKAGE@/$package/g" "deployments/debian/$script" > "$root/DEBIAN/$script"
	chmod 755 "$root/DEBIAN/$script"
done
echo "$sums" > "$root/DEBIAN/md5sums"
echo "/etc/sluice/$package.env" > "$root/DEBIAN/conffiles"
# To dpkg, 1.0.0~rc1 comes before 1.0.0, and 1.0.0-rc1 after it.
sed "s/@VERSION@/$(echo "$version" | tr - '~')/; s/@ARCH@/$arch/; s/@SIZE@/$size/" "deployments/debian/$package.control" > "$root/DEBIAN/control"
dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/${package}_${version}_$arch.deb"
