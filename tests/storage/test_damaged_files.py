"""Files that `save` did not write, or not as they now are; and writing that fails."""

import hashlib
import json
import os
import pickle
import random
import zlib

import pytest
from contract_cases import CASES, DATA

import pyglm
from pyglm import PyglmError

FIT = CASES["logistic"].fitted


@pytest.fixture
def path(tmp_path):
    FIT.save(tmp_path / "model")
    return tmp_path / "model"


def seal(path, description, arrays):
    """A file with a right first line, as docs/stored-format.md describes it."""
    checksum = hashlib.sha256(description + arrays).hexdigest()
    header = f"pyglm model 1 {len(description)} {len(arrays)} {checksum}\n"
    path.write_bytes(header.encode() + description + arrays)


def opened(path):
    _, description, arrays = path.read_bytes().split(b"\n", 2)
    return json.loads(description), arrays


def test_any_changed_or_missing_byte_is_noticed(path):
    whole, rng = path.read_bytes(), random.Random(3)
    for place in [*range(100), *rng.sample(range(len(whole)), 150)]:
        changed = bytes([whole[place] ^ 1 << rng.randrange(8)])
        for broken in (whole[:place], whole[:place] + changed + whole[place + 1 :]):
            path.write_bytes(broken)
            with pytest.raises(PyglmError, match=r"is damaged|not a pyglm model|Upgrade pyglm"):
                pyglm.load(path)


@pytest.mark.parametrize(
    "content", [b"", b"x,y\n1,2\n", pickle.dumps(FIT), zlib.compress(bytes(10**6))], ids=len
)
def test_a_foreign_file(content, path):
    path.write_bytes(content)
    with pytest.raises(PyglmError, match="is not a pyglm model"):
        pyglm.load(path)


def test_a_newer_file(path):
    path.write_bytes(b"pyglm model 2 in a layout of its own")
    with pytest.raises(PyglmError, match=r"format version 2.*Upgrade pyglm"):
        pyglm.load(path)


def test_an_oversized_file_is_not_read(path):
    header = f"pyglm model 1 {2**28} 0 {'0' * 64}\n".encode()
    path.write_bytes(header)
    with pytest.raises(PyglmError, match="should have 268,435"):
        pyglm.load(path)
    os.truncate(path, len(header) + 2**28)
    with pytest.raises(PyglmError, match="too large"):
        pyglm.load(path)


@pytest.mark.parametrize(
    "description", [b"[" * 10**5, b"[]", b"{}", b"\xff", b"9" * 10**5], ids=len
)
def test_a_description_that_is_no_model(description, path):
    seal(path, description, b"")
    with pytest.raises(PyglmError, match="is damaged"):
        pyglm.load(path)


@pytest.mark.parametrize(
    "change",
    [{"shape": [10**9, 10**9]}, {"shape": [0, 10**18]}, {"shape": [-1]}, {"elements": "object"}],
)
def test_an_absurd_array(change, path):
    document, arrays = opened(path)
    document["fit"]["parameters"]["values"] |= change
    seal(path, json.dumps(document).encode(), arrays)
    with pytest.raises(PyglmError, match="is damaged"):
        pyglm.load(path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", ["lm", "polr", "zeroinfl negbin", "clogit", "feols"])
def test_a_field_of_another_type_never_gets_past_as_another_error(name, path):
    CASES[name].fitted.save(path)
    (document, arrays), rng, refused = opened(path), random.Random(name), 0
    for owner, key in rng.sample(list(places(document)), 120):
        kept, owner[key] = (
            owner[key],
            rng.choice([None, -1, 10**30, "os.system", [], {}, [[]], 0.5]),
        )
        seal(path, json.dumps(document).encode(), arrays)
        try:
            pyglm.load(path)
        except PyglmError:
            refused += 1
        owner[key] = kept
    assert refused > 80


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*model"):
        CASES["lm"].fitted.save(path)
    assert list(path.parent.iterdir()) == [path]
    assert pyglm.load(path).predict(DATA).equals(FIT.predict(DATA))


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_replaced_file_keeps_its_mode_and_links(path):
    path.chmod(0o600)
    (link := path.with_name("current")).symlink_to(path)
    CASES["lm"].fitted.save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert pyglm.load(path).call.startswith("lm")


def test_bad_paths(tmp_path):
    for use in (FIT.save, pyglm.load):
        for path, message in [
            (tmp_path, "not an ordinary file"),
            (3, "must name"),
            ("", "must name"),
        ]:
            with pytest.raises(PyglmError, match=message):
                use(path)
    with pytest.raises(PyglmError, match="there is no folder"):
        FIT.save(tmp_path / "absent" / "model")
    with pytest.raises(FileNotFoundError):
        pyglm.load(tmp_path / "absent")
