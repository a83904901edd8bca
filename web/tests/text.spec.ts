import { readFileSync } from "node:fs";
import { button, expect, field, link, test } from "./weir";

const markup = "<img src=x onerror=alert(1)>";
/** It also has the signs that mean something in an address or in SQL. */
const table = `<b>50%41</b> #1?a="b"`;

test("markup in names, values and log lines shows as text", async ({ page, project }) => {
  project.write(`
transformation_flows:
  '${markup}':
    description: '${markup}'
    target: '${table}'
    key: [id]
    sql: select 1 as id, '${markup}' as "${markup}"
    checks: [{name: '${markup}', assert: id = 2, action: warn}]
task_chains:
  TC: {tasks: ['${markup}']}
`);
  project.run("run", "TC");
  await page.goto(await project.serve());
  const main = page.getByRole("main");
  const shows = async (text: string, where = main) => {
    await expect(where).toContainText(text);
    await expect(main.locator("img, b:text('50')")).toHaveCount(0);
  };
  await link(page, markup).click();
  await shows("Watermarks");
  await link(main, "Definition").click();
  await shows(`assert: id = 2`);
  await page.goto(`${project.url}/runs/1`);
  await shows(markup, page.getByRole("log").locator(".warning p"));
  await shows(markup, page.locator(".react-flow__node"));
  await page.goto(`${project.url}/lineage`);
  await shows(table);
  await page.goto(`${project.url}/tables`);
  await link(page, table).click();
  await page.reload();
  await shows(markup, page.getByRole("cell").last());
  await shows(markup, page.getByRole("columnheader").last());
  await link(page, "Query").click();
  await button(page, "Run").click();
  await shows(markup, page.getByRole("cell").last());
  await field(page, "Query").fill(`select error('${markup}')`);
  await button(page, "Run").click();
  await shows(markup, page.getByRole("alert"));
});

test("the console completes names, and its CSV is safe in a spreadsheet", async ({ page, project }) => {
  project.write("transformation_flows:\n  TF: {target: ORDERS, sql: select 1 as net_amount}\n");
  project.run("run", "TF");
  await page.goto(await project.serve());
  await page.goto(`${project.url}/sql`);
  const query = field(page, "Query");
  await expect(query).toContainText("ORDERS");
  await query.pressSequentially("from ORDERS select net_am");
  await page.getByRole("option", { name: "net_amount" }).click();
  await query.press("Control+Enter");
  await expect(page.getByRole("columnheader")).toContainText("net_amount");

  await query.fill(`select -1.5 as "=n", '=1+1' as a, ' @x' as b, 'x;-2' as c, '' as d, null as e, 'ü,"' as f from range(10001)`);
  await button(page, "Run").click();
  await expect(page.getByText("The first 10,000 rows")).toBeVisible();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download CSV").click()]);
  const lines = readFileSync(await download.path(), "utf8").split("\r\n");
  expect(lines.slice(0, 2)).toEqual(["\uFEFF'=n,a,b,c,d,e,f", `-1.5,'=1+1,' @x,"x;'-2","",,"ü,"""`]);
  expect(lines).toHaveLength(10_003);
});
