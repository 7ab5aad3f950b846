# The first fire times in UTC, after `after` or else from the start. null means that there are no more.
- about: every third day counts from the start
  recurrence: {frequency: Day, interval: 3, startTime: "2024-03-01T09:30:00Z"}
  after: "2024-03-05"
  utc: ["2024-03-07T09:30", "2024-03-10T09:30", "2024-03-13T09:30"]
- about: week days, hours and minutes combine, no sooner than the start
  recurrence: {frequency: Week, startTime: "2024-03-01T07:00:00Z", schedule: {weekDays: [Monday, friday], hours: [6], minutes: [0, 30]}}
  utc: ["2024-03-04T06:00", "2024-03-04T06:30", "2024-03-08T06:00"]
- about: every other week, years on
  recurrence: {frequency: Week, interval: 2, startTime: "2024-01-01T08:00:00Z", schedule: {weekDays: [Monday, Sunday]}}
  after: "2026-01-01"
  utc: ["2026-01-04T08:00", "2026-01-12T08:00", "2026-01-18T08:00"]
- about: the last day of the month
  recurrence: {frequency: Month, startTime: "2024-01-15T00:00:00Z", schedule: {monthDays: [-1], hours: 23, minutes: 0}}
  utc: ["2024-01-31T23:00", "2024-02-29T23:00"]
- about: a fifth Friday
  recurrence: {frequency: Month, startTime: "2024-01-01T08:00:00Z", schedule: {monthlyOccurrences: [{day: Friday, occurrence: 5}]}}
  utc: ["2024-03-29T08:00", "2024-05-31T08:00"]
- about: every Sunday and the last Friday
  recurrence:
    {frequency: Month, startTime: "2024-02-15T08:00:00Z", schedule: {monthlyOccurrences: [{day: Sunday}, {day: Friday, occurrence: -1}]}}
  utc: ["2024-02-18T08:00", "2024-02-23T08:00", "2024-02-25T08:00"]
- about: a day that a month lacks is passed over
  recurrence: {frequency: Month, startTime: "2024-01-31T05:00:00Z"}
  utc: ["2024-01-31T05:00", "2024-03-31T05:00", "2024-05-31T05:00"]
- about: every fifteenth month
  recurrence: {frequency: Month, interval: 15, startTime: "2023-01-03T09:16:00Z", schedule: {monthDays: [-1]}}
  after: "2026-01-01"
  utc: ["2026-10-31T09:16", "2028-01-31T09:16"]
- about: minutes alone fire every hour
  recurrence: {frequency: Day, startTime: "2024-03-01T22:20:00Z", schedule: {minutes: [15]}}
  utc: ["2024-03-01T23:15", "2024-03-02T00:15"]
- about: hours alone take the start's minute
  recurrence: {frequency: Day, startTime: "2024-03-01T12:25:00Z", schedule: {hours: [5, 17]}}
  utc: ["2024-03-01T17:25", "2024-03-02T05:25"]
- about: minutes of every other hour
  recurrence: {frequency: Hour, interval: 2, startTime: "2024-03-01T01:20:00Z", schedule: {minutes: [0, 30]}}
  utc: ["2024-03-01T01:30", "2024-03-01T03:00", "2024-03-01T03:30"]
- about: a start long ago, and an end
  recurrence: {frequency: Minute, interval: 15, startTime: "2001-01-01T00:07:00Z", endTime: "2024-03-01T00:22:00Z"}
  after: "2024-03-01"
  utc: ["2024-03-01T00:07", "2024-03-01T00:22", null]
- about: days follow daylight saving, and a skipped time fires once
  recurrence: {frequency: Day, startTime: "2024-03-30T02:30:00", timeZone: W. Europe Standard Time}
  utc: ["2024-03-30T01:30", "2024-03-31T01:00", "2024-04-01T00:30"]
- about: a repeated time fires once
  recurrence: {frequency: Day, startTime: "2024-11-02T01:30:00", timeZone: Eastern Standard Time}
  utc: ["2024-11-02T05:30", "2024-11-03T05:30", "2024-11-04T06:30"]
- about: hours do not follow daylight saving
  recurrence: {frequency: Hour, interval: 24, startTime: "2024-03-30T07:00:00", timeZone: W. Europe Standard Time}
  utc: ["2024-03-30T06:00", "2024-03-31T06:00"]
- about: a Z overrides the zone
  recurrence: {frequency: Day, startTime: "2024-03-30T07:00:00Z", endTime: "9999-12-31T23:59:59Z", timeZone: W. Europe Standard Time}
  utc: ["2024-03-30T07:00", "2024-03-31T07:00"]
- about: hours that the interval never reaches
  recurrence: {frequency: Hour, interval: 2, startTime: "2024-03-01T00:00:00Z", schedule: {hours: [5]}}
  utc: [null]
