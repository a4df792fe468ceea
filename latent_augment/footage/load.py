"""From paths to Footage."""

import contextlib
import hashlib
import math
import os
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from latent_augment.errors import FootageError
from latent_augment.footage.labels.matching import Labels, assign_labels, read_labels
from latent_augment.footage.reading.cache import Clip, load_clip
from latent_augment.footage.reading.pruning import prune
from latent_augment.footage.reading.sources import Skipped, Source, find_sources, groups_of
from latent_augment.footage.reading.video import duration
from latent_augment.footage.track import Footage, Track, evenly
from latent_augment.footage.tracking import objects, teaching
from latent_augment.footage.tracking.finding import box_objects
from latent_augment.footage.tracking.objects import Locate, Shot

MOST_DECODERS = 8  # each may hold several full-size frames
GLANCE_SECONDS, GLANCE_CLIPS, GLANCE_FRAMES = 15.0, 8, 24  # when a first sheet is due; what it is made from
FEWEST_OUTLINES = 8  # from which a model can learn its own

NO_MOTION = "nothing in it moves, apart from the camera"
ALL_CUTS = "no two frames in a row show the same scene"
NO_OBJECT_IN_MOTION = (
    "The footage shows no object in motion. Training needs videos, or folders of numbered frames, in which the "
    "object itself moves or turns; a moving camera is not enough. Photos alone give a model without motions, if the "
    f"object is found in {FEWEST_OUTLINES} of them."
)
LOCATOR_FAILED = (
    "The model's locator finds no object in this footage. It may be for another class, or trained too briefly. "
    "Train it for longer, or give --boxes."
)

PathLike = str | os.PathLike[str]
Paths = PathLike | Sequence[PathLike]


def load_footage(
    data: Paths,
    *,
    cache: PathLike | None = None,
    stills: Paths = (),
    boxes: PathLike | None = None,
    labels: PathLike | None = None,
    backgrounds: Paths = (),
    locate: Locate | None = None,
    outlines: int = 0,
    seconds: float = math.inf,
    boxed: Callable[[Footage], None] | None = None,
    progress: bool = True,
) -> Footage:
    """Decode what is not yet in `cache`, and follow the object through each shot.

    A file's object is given by `boxes` or `labels`, or else by `locate` (RGB frame -> (n, 4) xyxy). Failing those it
    is found from the footage, except with `boxes`. Where that gives no outlines, a teacher draws `outlines` of them,
    after `boxed` has been shown the footage. If reading is slow, `boxed` is first shown a few of the clips.
    Of videos without labels, about `seconds` are read, or up to twice that.
    Raises FootageError if it leaves no object.
    """
    if boxes and labels:
        raise FootageError("Give --labels or --boxes, not both.")
    skipped: Skipped = []
    roots = [[Path(p) for p in ([x] if isinstance(x, str | os.PathLike) else x)] for x in (data, stills, backgrounds)]
    cache = Path(cache or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "latent-augment")).absolute()
    given = read_labels(Path(path), skipped) if (path := boxes or labels) else []
    pictured = [label.picture for label in given if label.picture] if labels else []
    sources = find_sources(roots[0], roots[1], roots[2], pictured, skipped)
    assigned = assign_labels(given, sources, skipped) if given else [{} for _ in sources]
    started, shares = time.monotonic(), _shares(sources, assigned, seconds, skipped)

    def follow(clips: dict[int, Clip], skipped: Skipped, taught_frames: int) -> Callable[[int], Footage]:
        """Finds the objects. What it returns gives the footage, with so many outlines by a teacher if it lacks them."""
        decoded, shots, empty = time.monotonic(), [], []
        for n, clip in clips.items():
            if clip.source.role == "backgrounds":
                empty += [Shot(clip, rows) for rows in clip.shots()]
            else:
                shots += _usable_shots(clip, assigned[n], skipped)
        found, fills_frame, method = box_objects(
            shots, locate, only_labelled=bool(boxes), taught_frames=taught_frames, progress=progress
        )
        skipped += _without_object(shots, found, labelled=bool(boxes), located=bool(locate))
        scenery = _tracks([(shot, shot.whole_picture()) for shot in empty], shortest=1)

        def footage(outlines: int) -> Footage:
            fine = sum(not outline.is_rough for shot in shots for seen in shot.outlines.values() for outline in seen)
            if outlines and not fills_frame and fine < FEWEST_OUTLINES:
                teaching.outline_boxes(shots, found, outlines, progress)
            tracks, pictures = (
                _tracks([(s, f) for s, f in zip(shots, found, strict=True) if s.is_still == still], shortest=2 - still)
                for still in (False, True)
            )
            has_video = any(clip.source.kind == "video" and clip.source.role == "data" for clip in clips.values())
            if not tracks and (has_video or len(pictures) < FEWEST_OUTLINES):
                raise FootageError(_explain_no_tracks(skipped, shots, located=bool(locate)))
            fingerprint = _fingerprint(clips.values(), [tracks, pictures, scenery])
            name = ", ".join(path.resolve().name for path in roots[0])
            spent = {"decoding": decoded - started, "finding and teachers": time.monotonic() - decoded}
            return Footage(name, method, cache, tracks, pictures, scenery, skipped, fills_frame, fingerprint, spent)

        return footage

    def glance(clips: dict[int, Clip]) -> None:
        with contextlib.suppress(FootageError):  # The other clips may yet show the object.
            if boxed:
                boxed(replace(follow(clips, [], GLANCE_FRAMES)(0), skipped=[]))

    clips = _load_clips(sources, shares, cache / "footage", skipped, glance, progress)
    prune(cache)
    footage = follow(clips, skipped, teaching.SALIENT_FRAMES)
    if boxed:
        boxed(footage(0))
    return footage(outlines)


def _shares(sources: Sequence[Source], labels: Sequence[Labels], seconds: float, skipped: Skipped) -> list[float]:
    """How much of each source to read. It halves, so that runs of like length share the cache."""
    free = [source.kind == "video" and not own for source, own in zip(sources, labels, strict=True)]
    total = sum(duration(source.files[0]) for source, is_free in zip(sources, free, strict=True) if is_free)
    if (parts := 2 ** math.floor(math.log2(max(total / seconds, 1)))) > 1:
        reason = f"about 1/{parts} of each long one is read, in even stretches; raise --minutes to use more"
        skipped.append((f"{total / 60:.0f} minutes of video", reason))
    return [1 / parts if is_free else 1.0 for is_free in free]


def _load_clips(
    sources: Sequence[Source],
    shares: Sequence[float],
    cache: Path,
    skipped: Skipped,
    glance: Callable[[dict[int, Clip]], None],
    progress: bool,
) -> dict[int, Clip]:
    """By the source's index. Decoding and analysis release the GIL, so threads serve.

    `glance` gets the first few, which are spread out, if many more are still to come after GLANCE_SECONDS.
    """
    clips: dict[int, Clip] = {}
    first, due = evenly(len(sources), GLANCE_CLIPS), time.monotonic() + GLANCE_SECONDS
    pool, stop = ThreadPoolExecutor(min(MOST_DECODERS, os.cpu_count() or 1)), threading.Event()
    try:
        order = dict.fromkeys([*first, *range(len(sources))])
        jobs = {n: pool.submit(load_clip, sources[n], cache, stop, shares[n]) for n in order}
        for place, n in enumerate(tqdm(order, "Reading footage", unit="clip", disable=not progress)):
            if time.monotonic() > due and GLANCE_CLIPS // 2 <= place <= len(sources) // 2:
                glance(dict(list(clips.items())[:GLANCE_CLIPS]))
                due = math.inf
            source = sources[n]
            try:
                clips[n] = jobs[n].result()
            except FootageError as error:
                skipped.append((source.name, str(error)))
            except OSError as error:
                raise FootageError(f"Cannot use the cache in {cache}: {error.strerror}. Free it or move it.") from None
            else:
                skipped += [(source.name_of(source.files[int(i)]), str(reason)) for i, reason in clips[n].broken]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return dict(sorted(clips.items()))


def _usable_shots(clip: Clip, labels: Labels, skipped: Skipped) -> list[Shot]:
    """Stills, and shots in which something moves."""
    shots = [Shot(clip, rows, labels) for rows in clip.shots()]
    usable = [shot for shot in shots if shot.is_still or shot.moving()]
    if not usable and not len(clip.broken):
        skipped.append((clip.source.name, ALL_CUTS if len(shots) == len(clip.rows) > 1 else NO_MOTION))
    elif labels and max(labels) >= (count := len(clip.times)):
        reason = f"it has boxes beyond its last frame, {count - 1} counting from 0; the first of them is used for that"
        skipped.append((clip.source.name, reason))
        labels.setdefault(count - 1, labels[min(number for number in labels if number >= count)])
    return usable


def _tracks(shots: Sequence[tuple[Shot, np.ndarray]], shortest: int) -> list[Track]:
    """A track for each object that is known in at least `shortest` frames of a shot."""
    names = defaultdict(set)
    for shot, found in shots:
        if _most_frames(found) >= shortest:
            names[shot.clip.source.root].add(shot.name)
    groups = {root: groups_of(under_root) for root, under_root in names.items()}
    tracks = []
    counts: Counter[str] = Counter()
    for shot, found in shots:
        for n, boxes in enumerate(found):
            known = np.isfinite(boxes[:, 0])
            if known.sum() < shortest:
                continue
            rows, others = shot.rows[known], np.delete(found[:, known], n, axis=0)
            seen = np.isfinite(others[..., 0])
            counts[shot.name] += 1
            name = shot.name if counts[shot.name] == 1 else f"{shot.name} #{counts[shot.name]}"
            group, own = groups[shot.clip.source.root][shot.name], boxes[known].astype(np.float32)
            others = np.column_stack([seen.nonzero()[1], others[seen]]).astype(np.float32)
            stored, shapes = (shot.clip.store, rows["span"]), [part[known] for part in objects.shapes(shot, boxes)]
            tracks.append(Track(name, group, rows["time"], own, rows["camera"], *stored, others, *shapes))
    return tracks


def _most_frames(found: np.ndarray) -> int:
    return int(np.isfinite(found[..., 0]).sum(axis=1).max(initial=0))


def _without_object(shots: Sequence[Shot], found: Sequence[np.ndarray], labelled: bool, located: bool) -> Iterator:
    """A line for each clip that gave no track, and one for the stills of a folder that were left out."""
    cause = "the locator finds no object" if located else "there is no box" if labelled else "no object can be found"
    has_track: dict[str, bool] = defaultdict(bool)
    stills = defaultdict(list)
    for shot, boxes in zip(shots, found, strict=True):
        if not shot.is_still:
            has_track[shot.name] |= _most_frames(boxes) > 1
        elif not _most_frames(boxes):
            stills[shot.name.rpartition("/")[0]].append(shot.name)
    yield from ((name, f"{cause} in two frames of one shot") for name, has in has_track.items() if not has)
    advice = "" if located or labelled else "; stills need boxes or a locator"
    for folder, names in stills.items():
        where = "it" if len(names) == 1 else f"{len(names)} of its stills, such as {names[0]}"
        yield names[0] if len(names) == 1 else f"{folder or '.'}/", f"{cause} in {where}{advice}"


def _explain_no_tracks(skipped: Skipped, shots: Sequence[Shot], located: bool) -> str:
    stills = sum(shot.is_still for shot in shots)
    lines = [LOCATOR_FAILED if located and stills < len(shots) else NO_OBJECT_IN_MOTION]
    if stills:
        lines.append(f"  Pictures that are stills, and not frames of a sequence: {stills}")
    lines += [f"  {name}: {reason}" for name, reason in skipped[:5]]
    return "\n".join(lines + [f"  and {len(skipped) - 5} more"] * (len(skipped) > 5))


def _fingerprint(clips: Iterable[Clip], parts: Sequence[Sequence[Track]]) -> str:
    digest = hashlib.sha256("".join(str(clip.digest) for clip in clips).encode())
    for tracks in parts:
        digest.update(b"\n")
        for track in tracks:
            digest.update(f"{track.name}\0{track.group}\0".encode() + track.times.tobytes() + track.boxes.tobytes())
    return digest.hexdigest()[:32]
