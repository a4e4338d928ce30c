"""A finished sample is never chosen again, whatever has happened to the sheets since."""

import io
import itertools
import json
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

COUNT, ROUND = 12, 4
NAMES = [f"S{k:02}" for k in range(COUNT)]
SAMPLES = pd.DataFrame(np.random.default_rng(0).uniform(10, 90, (COUNT, 2)), columns=["a", "b"])
GRID = pd.DataFrame(itertools.product([10.0, 20, 30, 40], [1.0, 2, 3]), columns=["a", "b"])
DONE = [0, 3, 4, 6, 7, 8, 10, 11]


def choose(jaxdoe, candidates, done, more=""):
    """Asks for as many runs as are left, so that the answer is known."""
    candidates.to_csv("in.csv", index=False)
    done.to_csv("done.csv", index=False)
    ignore = "--ignore sample_id" * ("sample_id" in candidates)
    count = len(candidates) - len(DONE)
    return jaxdoe(f"kennard-stone in.csv -n {count} {ignore} --existing done.csv {more}")


def sheet_of(candidates):
    return candidates.loc[DONE].rename_axis("row").rename(lambda k: k + 1).reset_index()


def corrected(done):
    return done.assign(a=done.a + 0.1)


def extended(candidates):
    new = candidates[:1].assign(a=55.5).replace("S00", "S99").set_axis([99])
    return pd.concat([candidates[:5], new, candidates[5:]])


SHEETS = {
    "kept": lambda done: done,
    "corrected": corrected,
    "one corrected": lambda done: done.assign(b=done.b + 0.3 * (done.index == 2)),
    "rounded": lambda done: done.round(1),
    "row moved": lambda done: done.round(1).iloc[::-1, ::-1],
    "row deleted": lambda done: done.round(2).drop(columns="row"),
    "row added": lambda done: pd.concat([done, pd.DataFrame({"a": [1.5], "b": [7.25]})]),
}
LISTS = {"kept": lambda table: table, "re-sorted": lambda table: table[::-1], "extended": extended}


@pytest.mark.parametrize("listed", LISTS)
@pytest.mark.parametrize("edit", SHEETS)
@pytest.mark.parametrize("kind", ["named samples", "named grid", "samples"])
def test_only_the_other_samples_are_left(jaxdoe, kind, edit, listed):
    table = GRID if "grid" in kind else SAMPLES
    table = table.assign(sample_id=NAMES) if "named" in kind else table
    candidates = LISTS[listed](table)
    status, out, err = choose(jaxdoe, candidates, SHEETS[edit](sheet_of(table)))
    assert status == 0, err
    chosen = candidates.index[pd.read_csv(io.StringIO(out)).row - 1]
    assert sorted(chosen) == sorted(set(candidates.index) - set(DONE))


def test_finished_samples_may_be_taken_off_the_list(jaxdoe):
    table = SAMPLES.assign(sample_id=NAMES)
    table.drop(DONE).to_csv("in.csv", index=False)
    sheet_of(table).to_csv("done.csv", index=False)
    assert jaxdoe("kennard-stone in.csv -n 4 --ignore sample_id --existing done.csv").status == 0


@pytest.mark.parametrize(
    ("table", "column", "value", "cause"),
    [
        (SAMPLES.assign(sample_id=NAMES), "sample_id", "S01", "'sample_id' is that of row 2"),
        (GRID, "a", 10.0, "its settings are those of row 1"),
    ],
)
def test_a_run_that_could_be_either_of_two_samples_stops(jaxdoe, table, column, value, cause):
    done = sheet_of(table)
    done.loc[1, column] = value
    status, _, err = choose(jaxdoe, table, done)
    assert status == 2
    assert "done.csv, line 3: it is not certain which sample" in err
    assert cause in err


def test_round_runs_from_elsewhere_are_no_doubtful_samples(jaxdoe):
    dense = pd.DataFrame(
        np.random.default_rng(0).uniform(0, 10, (COUNT * 50, 2)), columns=["a", "b"]
    )
    dense.to_csv("in.csv", index=False)
    Path("done.csv").write_text("a,b\n2,2\n2,8\n8,2\n5,5\n")
    assert jaxdoe("kennard-stone in.csv -n 2 --existing done.csv").status == 0


def test_a_file_that_is_repeated_or_copied_counts_once(jaxdoe):
    done = sheet_of(SAMPLES).assign(y=np.arange(8) ** 2)
    done[:5].to_excel("part.xlsx", index=False)
    assert choose(jaxdoe, SAMPLES, done, "--existing ./done.csv").status == 0
    once, *others = (
        json.loads(jaxdoe(f"fit {files} --response y --json").out)["noise_variance"]
        for files in ("done.csv", "done.csv ./done.csv", "done.csv done.csv")
    )
    assert others == [once, once]
    done[:5].to_csv("part.csv", index=False)
    assert "count once" in jaxdoe("fit part.csv done.csv --response y").err


def test_responses_are_not_dropped_for_want_of_their_name(jaxdoe):
    SAMPLES.to_csv("in.csv", index=False)
    sheet_of(SAMPLES).assign(NOX=np.arange(8) / 3).to_csv("done.csv", index=False)
    err = jaxdoe("robust in.csv -n 2 --existing done.csv").err
    assert "done.csv has numbers in 'NOX'. Name the column in --response" in err


def edited(runs, random):
    """The sheet after some of the things that people do to it."""
    if random.random() < 0.5:
        runs = runs.round({"a": random.integers(1, 7), "b": random.integers(1, 7)})
    if random.random() < 0.5:
        runs.loc[random.integers(len(runs)), random.choice(["a", "b"])] += 0.1
    if random.random() < 0.3:
        runs = pd.concat([runs, pd.DataFrame({"a": [random.random()], "b": 95.0, "y": 1.5})])
    if random.random() < 0.4:
        runs = runs.assign(remark=random.choice(["", "ran late"], len(runs)))
    if random.random() < 0.4:
        runs = runs.drop(columns="row") if random.random() < 0.5 else runs.iloc[:, ::-1]
    return runs.sort_values("b") if random.random() < 0.5 else runs


def save(runs, path, random):
    above, below = (
        lines * int(random.integers(2)) for lines in (["Trial 7", ""], ["", "Run by Ann, in May"])
    )
    if path.endswith(".csv"):
        lines = [*above, *runs.to_csv(index=False, float_format="%.15g").splitlines(), *below]
        Path(path).write_text("\n".join(lines))
        return
    book = openpyxl.load_workbook(path)
    book.active.delete_rows(1, book.active.max_row)
    cells = [list(runs), *runs.astype(object).where(runs.notna(), None).to_numpy().tolist()]
    for row, line in enumerate([*zip(above), *cells, *zip(below)], 1):
        for column, cell in enumerate(line, 1):
            book.active.cell(row, column, cell)
    book.save(path)


def campaign(jaxdoe, seed):
    """Three rounds that use up all the samples, and a fit. Returns how it ended."""
    random = np.random.default_rng(seed)
    samples = (GRID if seed % 3 == 0 else SAMPLES).assign(sample_id=NAMES)
    shown, options = (["a", "b"], "") if seed % 2 else (list(samples), "--ignore sample_id")
    files, chosen, typed = [], [], []
    for name in ("first", "second", "third"):
        samples[shown].to_csv("in.csv", index=False)
        command = f"kennard-stone in.csv -n {ROUND} --response y {options}"
        command += "".join(f" --existing {file}" for file in files)
        path = f"{name}{seed}{random.choice(['.csv', '.xlsx'])}"
        status, _, err = jaxdoe(f"{command} -o {path}")
        if status:
            assert "it is not certain which sample of in.csv was run, because" in err, seed
            return "stopped"
        runs = (
            pd.read_csv(path) if path.endswith(".csv") else pd.read_excel(path, engine="openpyxl")
        )
        chosen += samples.sample_id.iloc[runs.row - 1].tolist()
        assert len(set(chosen)) == len(chosen), seed

        runs = runs.astype({"a": float, "b": float}).assign(y=random.normal(size=ROUND).round(3))
        typed.append(edited(runs, random))
        save(typed[-1], path, random)
        files.append(path)
        before = Path(path).read_bytes()
        assert (jaxdoe(f"{command} -o {path}").status, Path(path).read_bytes()) == (2, before)
        if random.random() < 0.4:
            samples = samples.sample(frac=1, random_state=random)

    status, out, err = jaxdoe(f"fit {' '.join(files)} --response y --factors a,b --json")
    assert status == 0, (seed, err)
    runs = pd.concat(typed)
    expected = np.linalg.lstsq(runs.assign(one=1)[["one", "a", "b"]], runs.y)[0]
    found = json.loads(out)["coefficients"]
    assert [found["a"], found["b"]] == pytest.approx(expected[1:].tolist()), seed
    return "finished"


def test_a_campaign_repeats_no_sample_and_loses_no_response(jaxdoe):
    endings = Counter(campaign(jaxdoe, seed) for seed in range(30))
    assert endings["finished"] >= 25
