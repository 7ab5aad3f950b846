CREATE TABLE _sqlpipe_ticks(pipeline VARCHAR, "version" INTEGER, ticked_at VARCHAR);
INSERT INTO main._sqlpipe_ticks VALUES
    ('nightly', 1, '2027-01-04T00:00:00+00:00'),
    ('job', 1, '2027-01-04T00:00:00+00:00');
CREATE TABLE "days"("day" DATE);
INSERT INTO main.days VALUES
    ('2027-01-01'),
    ('2027-01-02'),
    ('2027-01-03');
