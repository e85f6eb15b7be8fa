import { expect, it } from "vitest";
import { expiryProblems } from "../../spec/expiry";
import { parse, problems } from "./helpers";

it.each([
  ...["2031/03/04", "2031.3.4", "2031-3-4", "20310304", "2031-Mar-04", "4 March 2031", "4th of March, 2031"],
  ...["04-Mar-2031", "4. March 2031", "March 4, 2031", "Mar. 4th 2031", "Tuesday, 4 March 2031", "4\u00a0MARCH  2031"],
  ...["2031-03-04 UTC", "4 March 2031 12:00 AM", "2031-03-03T24:00:00Z"],
])("reads %s as the start of 4 March", (expiresAt) => {
  expect(parse({ expiresAt }).expiresAt).toBe("2031-03-04T00:00:00.000Z");
});

it.each([
  ["25/03/2031", "2031-03-25T00:00"],
  ["3/25/2031", "2031-03-25T00:00"],
  ["03.03.2031", "2031-03-03T00:00"],
  ["2031/03/04 9:30", "2031-03-04T09:30"],
  ["March 4, 2031 at 6 pm", "2031-03-04T18:00"],
  ["4 Sept 2031, 12:15 p.m.", "2031-09-04T12:15"],
  ["Tue, 04 Mar 2031 18:00:00 GMT", "2031-03-04T18:00"],
  ["4 March 2031 18:00 UTC+2", "2031-03-04T16:00"],
  ["2031-03-04 18:00 -0530", "2031-03-04T23:30"],
])("reads %s as %s", (expiresAt, expected) => {
  expect(parse({ expiresAt }).expiresAt).toBe(`${expected}:00.000Z`);
});

it.each([
  ["03/04/2031", /is ambiguous.* Write 2031-04-03 or 2031-03-04/],
  ["3.4.2031 18:00", /is ambiguous/],
  ["0027-03-04", /is in the year 27\./],
  ["0000-01-01", /is in the year 0\./],
  ["Monday, 4 March 2031", /wrong day of the week/],
  ...["4 March 31", "31 April 2031", "13/13/2031", "4 Ma 2031", "March 2031", "2031-03-04 18", "2031-03-04-05"]
    .concat("2031-03-04 13:00 pm", "2031-03-04 18:00 CET", "9999-12-31T23:00-05:00", "2031-03-045", "2031-13-01")
    .map((text): [string, RegExp] => [text, /must be a date or time that exists/]),
])("refuses %s", (expiresAt, message) => {
  expect(problems({ expiresAt })).toEqual([expect.stringMatching(message)]);
});

it("refuses a past expiry only if it is new or changed", () => {
  const [earlier, past, future] = ["2020", "2021", "2023"].map((year) => new Date(year).toISOString());
  const paths = (stored?: string, wanted?: string) =>
    expiryProblems(stored, wanted, Date.parse("2022")).map(({ path }) => path);
  for (const stored of [undefined, earlier, future]) expect(paths(stored, past)).toEqual(["expiresAt"]);
  for (const wanted of [undefined, past, future]) expect(paths(past, wanted)).toEqual([]);
});
