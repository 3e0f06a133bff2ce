"""How well and how fast defects are found in the public sets."""

import statistics
import time

import numpy as np

from tools.defects import data
from tools.defects.bench import bench, means, percent


def defects(options):
    for parts in data.chosen(options):
        with bench(options, parts.good[:15]) as state:
            yield parts.name, means(one_draw(state, parts, parts.draw(seed)) for seed in range(options.draws))


def one_draw(state, parts, draw):
    taught, fresh = ([parts.good[place] for place in places] for places in (draw.taught, draw.fresh))
    labelled, unlabelled = ([parts.bad[place] for place in places] for places in (draw.labelled, draw.unlabelled))

    def ranked(bad, by):
        return data.auroc(*([getattr(each, by) for each in state.answers(pictures)] for pictures in (fresh, bad)))

    with state.taught(ok=taught):
        found = {"AUROC": ranked(parts.bad, "novelty"), "rejects": 100 - state.share(fresh, "ok")}
        found["escapes"] = state.share(parts.bad, "ok")
        if parts.mask_of:
            found |= box_hits(parts, state.answers(parts.bad))
        for asked in (1, 5, 10):
            with state.at_strictness(asked):
                found[f"rejects at {asked}"] = 100 - state.share(fresh, "ok")
                found[f"escapes at {asked}"] = state.share(parts.bad, "ok")
        with state.taught(defect=labelled):
            found["labelled: AUROC"] = ranked(unlabelled, "oddness")
            found["labelled: AUROC by novelty"] = ranked(unlabelled, "novelty")
            found["labelled: rejects"] = 100 - state.share(fresh, "ok")
            found["labelled: escapes"] = state.share(unlabelled, "ok")
            found["labelled: named"] = state.share(unlabelled, "defect")
    return found


def box_hits(parts, answers):
    """Among the defects that have a box: does the first one touch the mask, and how much of the picture is it?"""
    boxed = [(parts.mask_of(path), each.where[0]) for path, each in zip(parts.bad, answers, strict=True) if each.where]
    hits = []
    for mask, (left, top, width, height) in boxed:
        rows, columns = np.multiply([top, top + height], len(mask)), np.multiply([left, left + width], mask.shape[1])
        hits.append(mask[slice(*rows.round().astype(int)), slice(*columns.round().astype(int))].any())
    return {"box hits": percent(hits), "box area": percent(box[2] * box[3] for _, box in boxed)} if boxed else {}


def speed(options):
    """Milliseconds of one core, from resized pixels as for the peers. An example counts until it is in an answer."""
    parts = data.chosen(options)[0]
    with bench(options, parts.good[:15]) as state, state.taught(ok=parts.good[: data.TAUGHT]):
        learner, encoder, fresh = state.learner, state.learner.model.encoder, parts.good[data.TAUGHT :][:40]
        times = {"decide": [], "the network alone": [], "one more example": []}

        def timed(name, work, *arguments):
            start = time.process_time()
            work(*arguments)
            times[name].append(1e3 * (time.process_time() - start))

        def learn(picture):
            learner.teach_embeddings([state.embedding(picture)], "ok")
            state.answers([picture])

        for pixels in [encoder.pixels(picture) for picture in fresh] * 3:
            timed("decide", lambda each: learner.model.predict_all([encoder.look_at(each)]), pixels)
            timed("the network alone", encoder.backbone.outputs, pixels[0])
        for picture in fresh:
            state.embedding(picture).original.picture()
            timed("one more example", learn, picture)
            learner.undo()
        yield parts.name, {name: statistics.median(each) for name, each in times.items()}
