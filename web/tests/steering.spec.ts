import { box, button, choose, expect, field, link, row, save, section, test } from "./weir";

const files = `transformation_flows:
  TF_DAYS:
    target: DAYS
    key: [n]
    parameters: {N: "1"}
    sql: select $N::int as n
  TF_SPARE: {target: SPARE, sql: select 1 as n}

task_chains:
  TC:
    tasks:
      - TF_DAYS  # first
      - {run: TF_SPARE, after: [TF_DAYS]}
      - {id: tidy, purge_deleted: DAYS, after_end: [TF_DAYS, TF_SPARE]}
`;

test("a flow is run with parameters, explained, verified and reloaded", async ({ page, project }) => {
  project.write(files);
  project.run("run", "TF_DAYS");
  await page.goto(await project.serve());
  const dialog = page.getByRole("dialog");
  await link(page, "TF_DAYS").click();
  await button(page, "Explain the next run").click();
  await expect(page.getByRole("region", { name: "Strategy" })).toContainText("Next run: Unchanged");
  await choose(page, "More for TF_DAYS", "Verify…");
  await button(dialog, "Compare").click();
  await expect(dialog).toContainText("DAYS: equal, with 1 row");
  await page.keyboard.press("Escape");
  await choose(page, "More for TF_DAYS", "Reload…");
  await button(dialog, "Reload").click();
  await link(page.getByRole("main"), "Runs").click();
  await expect(row(page, "#2")).toContainText("Completed");

  await choose(page, "More for TF_DAYS", "Run with…");
  await field(dialog, "N").fill("42");
  await dialog.getByRole("checkbox").check();
  await button(dialog, "Run").click();
  await expect(page.getByRole("region", { name: "Some of the rows that it would write" })).toContainText("42");
  expect(project.run("sql", "--format", "csv", "from DAYS")).toMatch(/^n\r?\n1\r?\n$/);
});

test("a task is removed by keyboard, a flow renamed, and the deploy rolled back", async ({ page, project }) => {
  project.write(files);
  project.run("run", "TC");
  await page.goto(await project.serve());
  const dialog = page.getByRole("dialog");
  await page.goto(`${project.url}/edit/task_chain/main.TC`);
  await box(page, "TF_SPARE").press("Enter");
  await page.keyboard.press("Delete");
  await save(page);
  const shorter = files.replace(/.*run: TF_SPARE.*\n/, "").replace("[TF_DAYS, TF_SPARE]", "[TF_DAYS]");
  expect(project.read()).toBe(shorter);

  await page.goto(`${project.url}/edit/transformation_flow/main.TF_DAYS`);
  await choose(page, "More", "Remove…");
  await button(dialog, "Remove").click();
  await expect(dialog.getByRole("alert")).toContainText("TF_DAYS");
  expect(project.read()).toBe(shorter);

  await page.goto(`${project.url}/edit/transformation_flow/main.TF_SPARE`);
  await choose(page, "More", "Rename…");
  await field(dialog, "Name").fill("TF_EXTRA");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "TF_EXTRA" })).toBeVisible();
  expect(project.read()).toBe(shorter.replace("TF_SPARE: {", "TF_EXTRA: {renamed_from: TF_SPARE, "));

  await section(page, "Deploy");
  await expect(page.getByRole("listitem").filter({ hasText: "Rename" })).toContainText("TF_SPARE → TF_EXTRA");
  await button(page, "Deploy").click();
  await expect(row(page, "TF_EXTRA")).toContainText("Completed");
  await section(page, "Deploy");
  await button(page, "Roll back…").click();
  await button(page, "Roll back").click();
  await expect(row(page, "TF_SPARE")).toContainText("Completed");
});
