import type { Page } from "@playwright/test";
import { button, choose, expect, field, link, row, save, section, test } from "./weir";

const files = `space: SALES

views:
  # Finance relies on this one.
  V_TOTAL:
    sql:   'select 1 as total'   # as agreed

transformation_flows:
  TF_SALES: {target: SOLD, sql: select 1 as n}
---
space: HR

transformation_flows:
  TF_SALARIES: {target: SALARIES, sql: select 2 as n}
`;

test("an edit keeps what others typed, and never overwrites a change on disk", async ({ page, project }) => {
  project.write(files);
  await page.goto(await project.serve());
  await expect(row(page, "TF_SALES")).toContainText("Not deployed");
  await page.keyboard.press("Control+k");
  await field(page, "Name").fill("total");
  await expect(page.getByRole("dialog").getByRole("option")).toHaveCount(1);
  await page.keyboard.press("Enter");
  await link(page, "Edit").click();
  await field(page, "SQL").fill("select 2 as total");
  const elsewhere = files.replace("select 1 as n", "select 10 as n");
  project.write(elsewhere);
  await save(page);
  expect(project.read()).toBe(elsewhere.replace("'select 1 as total'", "select 2 as total"));

  await field(page, "SQL").fill("select 3 as total");
  const theirs = files.replace("1 as total", "99 as total");
  project.write(theirs);
  await page.keyboard.press("Control+s");
  await expect(page.getByRole("alert")).toContainText("has changed on disk");
  expect(project.read()).toBe(theirs);
  await button(page, "Discard my changes and load it again").click();
  await expect(field(page, "SQL")).toHaveText("select 99 as total");
});

/** What the forms don't offer, the server refuses too. */
async function modelerIsRefused(page: Page, url: string) {
  const flow = "transformation_flow/TF_NEW";
  const edits = [
    ["connection/ERP", { value: { type: "sqlite", path: "erp.db" } }],
    [flow, { space: "HR", value: { target: "T", sql: "select 1" } }],
    [flow, { value: { target: "HR.T", sql: "select 1" } }],
    [flow, { value: { target: "T", sql_file: "new.sql" }, scripts: { "new.sql": "select 1" } }],
    [flow, { value: { target: "T", steps: { a: { table: "SOLD" }, b: { input: "a", python: "def transform(data): return data" } } } }],
    ["procedure/SP", { value: { sql: "select 1" } }],
  ] as const;
  for (const [name, edit] of edits) {
    const options = { data: { space: "SALES", ...edit }, headers: { Origin: url } };
    expect((await page.request.put(`${url}/api/v1/declarations/${name}`, options)).status(), JSON.stringify(edit)).toBe(403);
    expect((await page.request.post(`${url}/api/v1/drafts/${name}/preview`, options)).status(), JSON.stringify(edit)).toBe(403);
  }
  const problems = async (name: string, value: object) =>
    (await page.request.post(`${url}/api/v1/drafts/${name}`, { data: { space: "SALES", value }, headers: { Origin: url } })).text();
  expect(await problems(flow, { sql: "select 1" })).toContain("TF_NEW has no target");
  expect(await problems("table/SALARIES", { history: true })).toMatch(/^(?!.*\bHR\b).*may concern other spaces/);
  expect(await problems("task_chain/TC", { tasks: ["TF_SALARIE"] })).not.toContain("TF_SALARIES");
  const preview = (sql: string) =>
    page.request.post(`${url}/api/v1/drafts/${flow}/preview`, {
      data: { space: "SALES", value: { target: "T", sql } },
      headers: { Origin: url },
    });
  expect(await (await preview("from SOLD")).json()).toMatchObject({ rows: [["1"]] });
  expect((await preview("from HR.SALARIES")).ok()).toBe(false);
}

test("each role sees its own spaces, and only what it may do there", async ({ page, project }) => {
  project.write(files);
  project.run("run", "TF_*");
  await page.goto(await project.serve());
  await section(page, "Access");
  const dialog = page.getByRole("dialog");
  await button(page, "Add a user").click();
  await field(dialog, "Name").fill("analyst");
  await field(dialog, "Password").fill("a long enough password");
  await button(dialog, "Add").click();
  await choose(page, "More for analyst", "Grant a role…");
  await button(dialog, "Grant").click();
  await expect(row(page, "analyst")).toContainText("Viewer in SALES");
  await choose(page, "(owner)", "Sign out");

  await field(page, "User").fill("analyst");
  await field(page, "Password").fill("a long enough password");
  await page.keyboard.press("Enter");
  await expect(row(page, "TF_SALES")).toContainText("Completed");
  await expect(button(page, "Run")).toHaveCount(0);
  for (const [name, own] of Object.entries({ Monitor: "TF_SALES", Lineage: "SOLD", Tables: "SOLD", Build: "V_TOTAL" })) {
    await section(page, name);
    await expect(page.getByRole("heading", { name, level: 1 })).toBeVisible();
    await expect(page.getByRole("main")).toContainText(own);
    await expect(page.getByRole("main")).not.toContainText("SALARIES");
  }
  await link(page, "V_TOTAL").click();
  await expect(page.getByText("Read only")).toBeVisible();

  project.run("grant", "modeler", "SALES", "analyst");
  await page.reload();
  await field(page, "SQL").fill("from HR.SALARIES");
  await button(page, "Preview").click();
  await expect(page.getByRole("region", { name: "Preview" }).getByRole("alert")).toBeVisible();
  await field(page, "SQL").fill("select 5 as total");
  await save(page);
  await modelerIsRefused(page, project.url);
  await page.goto(`${project.url}/edit/transformation_flow/HR.TF_SALARIES`);
  await expect(page.getByRole("alert")).toBeVisible();
  await expect(page.getByRole("main")).not.toContainText("select 2");
});

test("the demo keeps changing, and the monitor follows it, commands and a lost server", async ({ page, project }) => {
  await page.goto(await project.serve(["demo", ".", "--serve"]));
  const flow = row(page, "RF_MM_STOCK").filter({ hasText: "Replication flow" });
  await expect(flow).toContainText("Active");
  const report = () => project.run("sql", "from MM_STOCK.MM_TOTALS_RPT");
  await expect(row(page, "TF_MM_TOTALS")).toContainText("Active");
  await expect.poll(report).not.toBe(report());
  project.run("pause", "RF_MM_STOCK");
  await expect(flow).toContainText("Paused");
  await expect(flow.getByTitle(/^Complete as of/)).toHaveText(/^([3-9]|\d\d)\.\d s$/);
  await button(flow, "Resume").click();
  await expect(flow).toContainText("Active");
  await link(flow, "RF_MM_STOCK").click();
  await expect(page.getByRole("img", { name: /^Throughput: last [1-9]/ })).toBeVisible();
  await choose(page, "More for RF_MM_STOCK", "Catch up");
  await expect(page.getByText("RF_MM_STOCK has caught up.")).toBeVisible();
  await choose(page, "More for RF_MM_STOCK", "Run settings…");
  await field(page, "Delta threads").fill("soon");
  await button(page, "Apply").click();
  await expect(page.getByRole("dialog").getByRole("alert")).toContainText("soon");
  await page.keyboard.press("Escape");
  await project.stop();
  await expect(page.getByText("The connection to weir is lost")).toBeVisible();
});
