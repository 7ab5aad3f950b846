def test_init_makes_a_project_that_builds_and_runs(shop):
    (shop.folder / "profiles.yml").unlink()
    shop.cli("init")
    assert set(shop.cli("build", "--json").statuses.values()) == {"Succeeded"}
    shop.cli("run", "daily")
    assert sorted((shop.folder / "exports/revenue.csv").read_text().splitlines()) == [
        "2027-01-04,2,155.50",
        "2027-01-05,1,18.25",
        "ordered_on,orders,revenue",
    ]


def test_init_overwrites_nothing(shop):
    before = (shop.folder / "profiles.yml").read_text()
    assert "already has profiles.yml" in shop.cli("init", code=2).err
    assert (shop.folder / "profiles.yml").read_text() == before
    assert not (shop.folder / "models").exists()
