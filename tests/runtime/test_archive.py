"""A saved file is written whole, holds only data, and is refused if anything is wrong with it."""

import io
import json
import zipfile

import numpy as np
import pytest

import jaxdoe as doe

X = np.arange(8.0)


@pytest.fixture(scope="module")
def line():
    return doe.fit(X, 1 + 2 * X + np.cos(X), model="x1")


@pytest.fixture
def path(line, tmp_path):
    line.save(path := tmp_path / "line.jaxdoe")
    return path


def npy(array):
    np.save(stream := io.BytesIO(), array, allow_pickle=True)
    return stream.getvalue()


def rewrite(path, keys, value):
    """Change an entry of the manifest; or, to bytes, the array that it names."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = holder = json.loads(members["manifest.json"])
    *outer, last = keys.split(".")
    for key in outer:
        holder = holder[key]
    if isinstance(value, bytes):
        members[holder[last]] = value
    else:
        holder[last] = value
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)


HUGE = npy(np.zeros(2)).replace(b"(2,), }" + b" " * 12, b"(2000000000000,), }")


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        ("version", 2, "version 2.*Upgrade"),
        ("version", "1", "no version"),
        ("format", "other", "not a saved"),
        ("content.type", "os.system", "none of fit"),
        ("content.extra", 1, "should not have extra"),
        ("content.title", 3, "title is none of text"),
        ("content.worth", [], "no number"),
        ("content.frame.factors.names", ["x1", "x2"], "wrong shape"),
        ("content.frame.model.text", "x1 + x1^2", "not those of the model"),
        ("content.frame.model.text", "I(__import__('this'))", "damaged"),
        ("content.runs.y", "missing.npy", "damaged"),
        ("content.runs.y", npy(np.zeros(7)), "wrong shape"),
        ("content.runs.blocks", npy(np.full(8, 10**12)), "blocks"),
        ("content.predictor.coefficients", npy(np.zeros(1)), "wrong shape"),
        ("content.predictor.coefficients", npy(np.zeros((2, 1))), "wrong shape"),
        ("content.predictor.coefficients", npy(np.array([print, 1])), "holds object"),
        ("content.predictor.coefficients", HUGE, "does not fill"),
    ],
    ids=lambda x: "array" if isinstance(x, bytes) else None,
)
def test_a_file_with_anything_wrong_is_refused(path, keys, value, message, capsys):
    rewrite(path, keys, value)
    with pytest.raises(ValueError, match=message):
        doe.load(path)
    assert not capsys.readouterr().out


def test_no_cut_or_changed_byte_gives_another_model(line, path):
    data = path.read_bytes()
    for at in range(0, len(data), 23):
        path.write_bytes(data[:at])
        with pytest.raises(ValueError, match="cut short"):
            doe.load(path)
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        try:
            loaded = doe.load(path)
        except ValueError:
            continue
        loaded.save(path, force=True)
        assert path.read_bytes() == data


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", x=X)
    (tmp_path / "runs.csv").write_text("x,y\n1,2\n")
    for name, message in {
        "arrays.npz": "not a saved",
        "runs.csv": "not a saved",
        "missing": "Cannot read",
        "": "Cannot read",
    }.items():
        with pytest.raises(ValueError, match=message):
            doe.load(tmp_path / name)


def test_nothing_is_unpacked_beyond_the_memory_limit(path, monkeypatch):
    rewrite(path, "content.runs.y", npy(np.zeros(10**6)))
    monkeypatch.setenv("JAXDOE_MEMORY_GB", "0.005")
    with pytest.raises(ValueError, match="GB of memory"):
        doe.load(path)


def test_only_force_replaces_a_file(path):
    before, prior = path.read_bytes(), doe.Prior([1, 2], 1, 1)
    with pytest.raises(ValueError, match="force=True"):
        prior.save(path)
    assert path.read_bytes() == before
    prior.save(str(path), force=True)
    assert doe.load(str(path)).mean.tolist() == [1, 2]
    for target, message in {
        path.parent: "folder",
        path.parent / "no" / "x": "Cannot write",
    }.items():
        with pytest.raises(ValueError, match=message):
            prior.save(target, force=True)
    assert list(path.parent.iterdir()) == [path]


def test_a_write_that_fails_leaves_the_old_file(line, path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr("numpy.lib.format.write_array", full)
    for target in path, path.with_name("new"):
        with pytest.raises(ValueError, match="No space"):
            line.save(target, force=True)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)
