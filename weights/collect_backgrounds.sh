#!/bin/sh
# Collect the faceless photos that the face locator learns to ignore, from Debian's wallpaper packages.
# Usage: weights/collect_backgrounds.sh FOLDER
set -eu
mkdir -p "$1"
out=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"
apt-get download lomiri-wallpapers-16.04 lomiri-wallpapers-20.04 mate-backgrounds plasma-workspace-wallpapers ukui-wallpapers
for package in *.deb; do dpkg -x "$package" .; done
find usr/share/backgrounds -type f -name '*.jpg' -size -8M -exec cp {} "$out" \;
for wallpaper in usr/share/wallpapers/*; do  # one size of each
    cp "$(ls -d "$wallpaper"/contents/images/* | head -n 1)" "$out/$(basename "$wallpaper").$(ls "$wallpaper"/contents/images | head -n 1)"
done
