import { box, button, choose, erp, expect, field, link, row, save, section, test } from "./weir";

const files = `connections:
  ERP: {type: postgres, url: "\${TEST_ERP}"}

replication_flows:
  RF: {source: {connection: ERP, container: shop}, objects: [orders]}

transformation_flows:
  TF_SUM: {target: SUMS, sql: select sum(amount) as total from orders, checks: [total < 1000]}
  TF_TOP:
    target: TOP
    sql: select 'total ' || total as says from SUMS

procedures:
  SP: {sql: select 1}

task_chains:
  TC:
    schedule: {on_change: [TOP]}
    tasks: [SP]
`;

test("a freshness is set in the editor, and every page says how fresh the report is and what holds it up", async ({ page, project }) => {
  erp("create schema shop; create table shop.orders (id int primary key, amount int); insert into shop.orders values (1, 10)");
  project.write(files);
  await page.goto(await project.serve());
  await page.goto(`${project.url}/edit/transformation_flow/main.TF_TOP`);
  await field(page, "Freshness").fill("0s");
  await save(page);
  expect(project.read()).toBe(files.replace("target: TOP\n", "$&    freshness: 0s\n"));
  project.run("deploy");

  await section(page, "Monitor");
  const report = row(page, "freshness 0s");
  await expect(report).toContainText("Active");
  await expect(row(page, "TC")).toContainText("on events");
  await button(report, "Run now").click();
  await expect(page.getByText(/^TF_TOP: run \d+/)).toBeVisible();

  // While the source is paused, no event tells of the growing lag.
  project.run("pause", "RF");
  await expect(report).toContainText(", late");
  await expect(button(page, "Late or held up 2")).toBeVisible();
  const isHeldUp = async () => {
    await expect(page.getByText("Held up: main.RF is paused").last()).toBeVisible();
    const lag = page.getByText(/, late$/).last();
    await expect(lag).not.toHaveText((await lag.textContent())!);
  };
  await isHeldUp();
  for (const address of ["objects/main.TF_TOP", "tables", "tables/main.TOP", "lineage?focus=main.TOP"]) {
    await page.goto(`${project.url}/${address}`);
    await isHeldUp();
  }
  await expect(box(page, "main.TOP")).toContainText("late");
  await link(page, "main.RF").click();
  await button(page, "Resume").click();

  await page.goto(`${project.url}/tables/main.TOP`);
  await expect(page.getByText("total 10")).toBeVisible();
  erp("update shop.orders set amount = 20");
  await expect(page.getByText("total 20")).toBeVisible();
  erp("update shop.orders set amount = 2000");
  await link(page, "main.TF_SUM").click();
  await expect(page.getByRole("alert")).toContainText("total < 1000");
  erp("update shop.orders set amount = 30");
  await expect(page.getByRole("alert")).toBeHidden();
  await expect(page.getByRole("term").filter({ hasText: "Refreshes" })).toBeVisible();
  await choose(page, "More for TF_SUM", "Cancel");
  await button(page, "Run").click();
  await expect(page.getByText("Active")).toBeVisible();

  project.run("stop", "RF", "--yes");
  erp("set client_min_messages = warning; drop schema shop cascade");
});

test("a schedule keeps its events, with times and without", async ({ page, project }) => {
  project.write(files);
  await page.goto(await project.serve());
  const dialog = page.getByRole("dialog");
  const reschedule = async (change: () => Promise<void>, schedule: string) => {
    await page.goto(`${project.url}/edit/task_chain/main.TC`);
    await button(page, "Scheduled").click();
    await change();
    await button(dialog, "Apply").click();
    await save(page);
    expect(project.read()).toBe(files.replace("{on_change: [TOP]}", schedule));
  };
  await reschedule(async () => {
    await expect(dialog).toContainText("It has no times");
    await field(dialog, "After").pressSequentially("TF_SUM\n");
    await button(dialog, "Interval").click();
    await expect(dialog.getByRole("listitem")).toHaveCount(6);
  }, "{every: 1h, on_change: [TOP], after: [TF_SUM]}");
  await reschedule(() => button(dialog, "Events only").click(), "{on_change: [TOP], after: [TF_SUM]}");

  project.run("deploy");
  await page.goto(`${project.url}/objects/main.TC`);
  await expect(page.getByText("on change of main.TOP; after main.TF_SUM")).toBeVisible();
});
