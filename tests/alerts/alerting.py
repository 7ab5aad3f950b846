"""A project whose pipeline fails on demand, under a driven clock."""

import datetime as dt

import sqlpipe

START = dt.datetime(2030, 3, 1, 0, 7, tzinfo=dt.UTC)


class Watched:
    def __init__(self, shop, alerts, **pipeline):
        self.shop = shop
        shop.write("sqlpipe.yml", {"name": "shop", "alerts": alerts})
        self.pipeline("job", **pipeline)
        self.say("")

    def pipeline(self, name, **more):
        """It fails with the text of the file `problem`, if there is any."""
        read = {"name": "read", "lookup": f"select content from read_text('{self.shop.folder}/problem')"}
        stop = {"name": "stop", "fail": "{{ activities.read.first.content }}"}
        check = {"name": "check", "if": {"condition": "{{ activities.read.first.content != '' }}", "then": [stop]}}
        self.shop.write(f"pipelines/{name}.yml", {"activities": [read, check], **more})

    def say(self, problem):
        (self.shop.folder / "problem").write_text(problem)

    def at(self, minutes):
        return sqlpipe.Project(self.shop.folder, now=START + dt.timedelta(minutes=minutes))

    def run(self, minutes, problem="", pipeline="job"):
        self.say(problem)
        with self.at(minutes) as project:
            run = project.run(pipeline)
        assert run.succeeded == (not problem), run.error
        return run

    def tick(self, minutes):
        with self.at(minutes) as project:
            return project.tick()


def titles(web):
    return [request.json["title"] for request in web.requests]
