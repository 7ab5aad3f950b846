import pytest

BYTES = bytes(range(256)) + b"\r\n"


def copy(shop, source, to, mode="replace", **options):
    return shop.copy({"path": source, "format": "binary"}, {"path": to}, mode=mode, **options)


def held(shop, folder="out"):
    files = (file for file in (shop.folder / folder).rglob("*") if file.is_file() and "_sqlpipe" not in file.parts)
    return {file.relative_to(shop.folder / folder).as_posix(): file.read_bytes() for file in files}


@pytest.mark.parametrize(
    ("source", "to", "names"),
    [
        ("in/a.csv.gz", "out/b.csv", ["b.csv"]),
        ("in/a.csv.gz", "out/", ["a.csv.gz"]),
        ("in/", "out/", ["a.csv.gz", "day=1/b"]),
        ("in/*/*", "out/", ["day=1/b"]),
    ],
)
def test_files_are_copied_byte_for_byte(shop, source, to, names):
    shop.write("in/a.csv.gz", BYTES)
    shop.write("in/day=1/b", BYTES)
    assert copy(shop, source, to).output["rows_written"] == len(names)
    assert held(shop) == dict.fromkeys(names, BYTES)


def test_replace_removes_only_what_it_copied(shop):
    shop.write("out/theirs", b"0")
    old = shop.write("in/old", b"1")
    copy(shop, "in/", "out/")
    old.rename(old.with_name("new"))
    copy(shop, "in/", "out/")
    assert held(shop) == {"theirs": b"0", "new": b"1"}


def test_a_clash_under_append_copies_nothing(shop):
    for name in ("in/a", "in/b", "out/b"):
        shop.write(name, name.encode())
    assert "already there" in str(copy(shop, "in/", "out/", "append", ok=False).error)
    assert held(shop) == {"b": b"out/b"}


def test_what_needs_rows_is_refused(shop):
    shop.write("in/a", b"1")
    shop.write("in/b", b"1")
    assert "'unique_key' does not apply" in str(copy(shop, "in/", "out/", "merge", unique_key="id", ok=False).error)
    assert "cannot all go to" in str(copy(shop, "in/", "out", ok=False).error)
    assert "is not binary" in str(
        shop.copy({"path": "in/a", "format": "binary"}, {"table": "t"}, mode="append", ok=False).error
    )
