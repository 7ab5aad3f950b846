import datetime as dt
from decimal import Decimal

import pytest
from file_rows import failure, read, types, write

ORDERS = """
<order id="1"><zip>00501</zip><total unit="€">1.50</total><line>a</line><day>2024-04-03</day></order>
<order id="2"><zip><![CDATA[<1>]]></zip><total>2</total><line>b</line><line>c &amp; d</line><day/></order>
"""
ROWS = [
    (1, "00501", {"unit": "€", "value": Decimal("1.50")}, ["a"], dt.date(2024, 4, 3)),
    (2, "<1>", {"unit": None, "value": 2}, ["b", "c & d"], None),
]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (f"<orders>{ORDERS}</orders>".encode("utf-8-sig"), {}),
        (f"<orders>{ORDERS}</orders>".encode("utf-16"), {}),
        (f'<?xml version="1.0" encoding="windows-1252"?><orders>{ORDERS}</orders>'.encode("cp1252"), {}),
        (f"<orders>{ORDERS}</orders>".encode("cp1252"), {"encoding": "cp1252"}),
        (f'<a xmlns="urn:x"><head/><orders>{ORDERS}</orders></a>'.encode(), {"records": "orders/order"}),
        (f"<a><head/><orders>{ORDERS}</orders></a>".encode(), {"records": "a.orders.order"}),
    ],
    ids=range(6),
)
def test_each_layout_gives_the_same_rows(shop, content, options):
    shop.write("a.xml", content)
    assert read(shop, "a.xml", **options) == ROWS
    assert list(types(shop)) == ["id", "zip", "total", "line", "day"]


def test_an_element_that_gains_attributes_in_a_later_file(shop):
    shop.write("a.xml", "<r><x><v>1</v></x></r>")
    shop.write("b.xml", '<r><x><v k="z">2</v></x></r>')
    assert read(shop, "*.xml") == [({"value": 1, "k": None},), ({"value": 2, "k": "z"},)]


def test_no_records(shop):
    shop.write("a.xml", "<orders/>")
    assert read(shop, "a.xml", records="order", columns={"id": "int"}) == []


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('<!DOCTYPE r [<!ENTITY a "x">]><r><x>&a;</x></r>', {}, "the entity 'a' is refused"),
        ('<!DOCTYPE r [<!ENTITY a SYSTEM "profiles.yml">]><r><x>&a;</x></r>', {}, "the entity 'a' is refused"),
        ('<!DOCTYPE r SYSTEM "r.dtd"><r><x>&a;</x></r>', {}, "the entity 'a' is refused"),
        ("<r>" * 100_000, {}, "more than 64 levels"),
        ("<r>\n<x>\n</y></r>", {}, "a.xml:3: this is not valid XML: mismatched tag"),
        ("<r><x/>", {}, "The file is empty, or was cut short."),
        ("", {}, "The file is empty, or was cut short."),
        ("<x/>\n<x/>", {}, "Put one element around all the records."),
        ("<r><head/><x/></r>", {}, "Set 'records'"),
        ("<r><x/></r>", {"records": "y"}, "It has: r, r/x"),
    ],
    ids=range(10),
)
def test_bad_input_is_explained(shop, content, options, message):
    shop.write("a.xml", content)
    assert message in failure(shop, "a.xml", **options)


def test_writing_is_refused(shop):
    assert "writing XML is not supported" in str(write(shop, "select 1", "a.xml", ok=False).error)
