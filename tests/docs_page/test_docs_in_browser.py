from itertools import combinations

import pytest
import site_project
from conftest import Shop
from playwright.sync_api import expect

MARKUP = "</script><img src=x onerror=alert(1)><!-- $style &amp; \u2028"


def written(shop):
    with shop.api as project:
        return project.docs()


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    site_project.write(shop)
    shop.run("nightly")
    shop.run("nightly", {"breaks": True}, ok=False)
    return written(shop)


def box(page, name):
    return page.locator(f'.box:has(> .head[title="{name}"])')


def rectangles(page, selector):
    return page.eval_on_selector_all(selector, "all => all.map(each => each.getBoundingClientRect().toJSON())")


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


def test_a_reader_goes_from_the_graph_to_a_columns_trail_and_the_sql(file, visit):
    page = visit(file)
    expect(page.locator(".box")).to_have_count(9)
    assert not any(overlap(*pair) for pair in combinations(rectangles(page, ".box"), 2))
    box(page, "orders").click()
    expect(page.locator(".details")).to_contain_text("One row an order.")
    page.locator(".column", has_text="Less refunds.").click()
    expect(page.locator(".row.chosen")).to_contain_text("net")
    assert sorted(page.locator(".row.lit span").all_inner_texts()) == sorted(
        ["value", "amount", "amount", "total", "rate", "total", "net", "revenue", "revenue"]
    )
    assert not any(overlap(*pair) for pair in combinations(rectangles(page, ".box"), 2))
    page.get_by_role("button", name="Compiled").click()
    expect(page.locator(".details pre")).to_contain_text('left join "raw"."refunds" r using (order_id)')
    page.go_back()
    expect(page.locator(".row")).to_have_count(0)


def test_dragging_pans_and_is_no_click(file, visit):
    page = visit(file)
    before = box(page, "orders").bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 20, before["y"] + 120, steps=4)
    page.mouse.up()
    assert box(page, "orders").bounding_box()["y"] == pytest.approx(before["y"] + 100, abs=1)
    expect(page.locator(".details")).to_be_hidden()
    page.get_by_label("Zoom in").click()
    assert box(page, "orders").bounding_box()["width"] > before["width"]


def test_a_pipeline_is_drawn_with_its_loops_and_branches_and_what_failed(file, visit):
    page = visit(file, "pipelines")
    loop = box(page, "each_region")
    expect(page.locator(".details")).to_contain_text("0 7 * * *, Europe/Warsaw")
    expect(loop.locator('.frame[data-label="then"] .head')).to_have_attribute("title", "close_books")
    expect(box(page, "tidy").locator(".frame > small")).to_have_text("case x")
    expect(page.locator(".when")).to_have_text(["failed", "failed"])
    expect(page.locator(".box.failed > .head b")).to_have_text(["each_region", "is_broken", "close_books"])
    outer, inner = loop.bounding_box(), box(page, "pause").bounding_box()
    assert outer["x"] < inner["x"] < inner["x"] + inner["width"] < outer["x"] + outer["width"]
    assert box(page, "marts").bounding_box()["y"] < outer["y"] < box(page, "tidy").bounding_box()["y"]
    box(page, "pause").click()
    expect(page.locator(".details")).to_contain_text("Gives the ledger time.")


def test_the_failing_step_and_its_error_are_one_click_from_any_view_and_come_first(file, visit):
    page = visit(file)
    page.get_by_text("nightly failed").click()
    first = page.locator(".card").first
    expect(first.locator("h2")).to_have_text("each_region[1]/is_broken/close_books")
    expect(first.locator("pre.error")).to_contain_text('"net_usd" not found')
    steps = page.locator(".timeline summary")
    bars = {name: steps.filter(has_text=name).first.locator(".bar").bounding_box() for name in ("marts", "pause")}
    assert bars["marts"]["x"] + bars["marts"]["width"] <= bars["pause"]["x"] + 1


def test_the_calendar_leads_to_a_days_runs(file, visit):
    page = visit(file, "runs?failed=1")
    expect(page.locator(".flush .line")).to_have_count(1)
    page.get_by_role("link", name="All", exact=True).click()
    page.locator("a.day").last.click()
    expect(page.locator("a.day.on")).to_have_count(1)
    expect(page.locator(".flush .line").first).to_contain_text("Failed")


def test_users_text_stays_text_in_every_view(shop, visit):
    shop.write("sqlpipe.yml", {"name": f"</title>{MARKUP}"})
    shop.write("models/<b>.sql", f"select '{MARKUP}' as \"{MARKUP}\"")
    described = {
        "name": "<b>",
        "description": MARKUP,
        "tags": [MARKUP],
        "columns": [{"name": MARKUP, "description": MARKUP}],
    }
    shop.write("models/schema.yml", {"models": [described]})
    step = {"name": "<img src=x onerror=alert(2)>", "description": MARKUP, "fail": MARKUP}
    shop.write("pipelines/job.yml", {"description": MARKUP, "parameters": {"p": MARKUP}, "activities": [step]})
    shop.run("job", ok=False)
    page = visit(written(shop))
    for click in (".box .head", ".column", "text=Compiled", "text=Pipelines", ".box .head", ".top .badge"):
        page.locator(click).first.click()
        expect(page.locator("main")).to_contain_text(MARKUP.strip())
        assert page.locator("img, b > b").count() == 0
    assert page.title().startswith("</title></script>")


def test_an_empty_project_and_a_stale_link_show_a_page(shop, visit):
    file = written(shop)
    for fragment, words in (
        ("lineage?node=gone", "no models"),
        ("pipelines?name=x", "no pipelines"),
        ("runs?run=x", "Nothing"),
    ):
        expect(visit(file, fragment).locator(".empty")).to_contain_text(words)


def test_a_thousand_models_open_as_folders_and_are_found_by_search(shop, visit):
    for number in range(1000):
        above = [f"{{{{ ref('m{(number - 100) // 100 * 100 + (number + step) % 100}') }}}}" for step in (0, 1)]
        sql = f"select a.id, a.n + b.n as n from {above[0]} a join {above[1]} b using (id)"
        shop.write(f"models/layer{number // 100}/m{number}.sql", sql if number >= 100 else "select 1 as id, 1 as n")
    page = visit(written(shop))
    expect(page.locator(".box")).to_have_count(10)
    page.keyboard.press("/")
    page.keyboard.type("m567")
    page.keyboard.press("Enter")
    expect(page.locator(".box.chosen")).to_contain_text("m567")
    expect(page.locator(".box.chosen")).to_be_in_viewport(ratio=0.99)
    near = rectangles(page, ".box")
    assert 5 < len(near) <= 30
    assert not any(overlap(*pair) for pair in combinations(near, 2))
    page.get_by_text("Whole graph").click()
    expect(page.locator(".box")).to_have_count(1000)
    expect(page.locator(".box.chosen")).to_be_in_viewport(ratio=0.99)
