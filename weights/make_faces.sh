#!/bin/sh
# Make faces.safetensors from the data, in about 90 minutes on two cores. Run it again to go on after an interruption.
# Usage: weights/make_faces.sh DATA HEAD_MODEL WORK
# It needs the train extra, dlib-bin, pip and Debian's apt-get.
set -eu
here=$(dirname "$0") data=$1 head=$2 work=$3
mkdir -p "$work"

step() { # the file that a command makes, and the command
    made=$work/$1 && shift
    [ -e "$made.done" ] || { "$@" && touch "$made.done"; }
}

step boxes python "$here/label_faces.py" "$data" "$work/boxes.csv"
step outlines python "$here/outline_people.py" "$data" "$work/boxes.csv" "$work/labels.json"
step meshes python "$here/mesh_faces.py" "$data" "$work/labels.json" "$work/meshes.npz" "$work/depths"
step turns python "$here/render_turns.py" "$data" "$head" "$work/meshes.npz" "$work/labels.json" "$work/turns" "$work/all.json"
step backgrounds python "$here/collect_backgrounds.py" "$work/backgrounds"

set -- "$data" --stills "$data/stills" --boxes "$work/labels.json" --backgrounds "$work/backgrounds"
step locator latent-augment train-locator "$@" --devices 2 --iterations 54000 --out "$work/locator"
step outline latent-augment train-outline "$@" --devices 2 --iterations 30000 --init "$work/locator" --out "$work/outline"
step motions latent-augment train "$data" "$work/turns" --stills "$data/stills" --boxes "$work/all.json" \
    --iterations 22000 --motions 12 --rigid --depths "$work/depths" \
    --init "$work/outline" --keep locator,outline --out "$work/motions"

step named latent-augment motions "$work/motions" --out "$work/named" \
    --name "$(python "$here/name_motions.py" "$data" "$head" "$work/meshes.npz" "$work/motions")"
latent-augment motions "$work/named" --out "$work/faces.safetensors" \
    --drop spare-1,spare-2 --half turn-right=glance-right,turn-left=glance-left \
    --default turn-left,turn-right,turn-left,turn-right,nod-up,nod-down --steps 0.5 3 \
    --terms "CC BY-SA 4.0, as far as they are ours to license. The data's terms are in faces.md" \
    --data-note "786 clips of about 175 people, 3,591 stills, and motions rendered from those. See faces.md" \
    --command-note weights/make_faces.sh
