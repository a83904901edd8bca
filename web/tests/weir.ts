import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { execFileSync, spawn, type ChildProcess } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export { expect };

export function setting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; run these tests with \`go test ./e2e -run WebApp\``);
  return value;
}

/** Runs SQL in the PostgreSQL database that stands for the ERP. */
export const erp = (sql: string) =>
  execFileSync(setting("TEST_PSQL"), [setting("TEST_ERP"), "-qAtX", "-v", "ON_ERROR_STOP=1", "-c", sql], { encoding: "utf8" });

/** A project in a folder of its own, with the built weir. */
class Project {
  readonly dir = mkdtempSync(join(tmpdir(), "weir-web-"));
  url = "";
  private server?: ChildProcess;

  read = (name = "weir.yaml") => readFileSync(join(this.dir, name), "utf8");

  write = (text: string, name = "weir.yaml") => writeFileSync(join(this.dir, name), text);

  run = (...args: string[]) => execFileSync(setting("WEIR_BINARY"), args, { cwd: this.dir, encoding: "utf8", stdio: "pipe" });

  /** Starts a server, and returns the link that signs its owner in. */
  serve(command = ["serve"]) {
    const server = (this.server = spawn(setting("WEIR_BINARY"), [...command, "--listen", "127.0.0.1:0"], {
      cwd: this.dir,
      stdio: ["ignore", "ignore", "pipe"],
    }));
    return new Promise<string>((resolve, reject) => {
      let printed = "";
      server.stderr.on("data", (text: Buffer) => {
        const [link, url] = /(http:\S+)\/\?token=\S+(?=\n)/.exec((printed += text.toString())) ?? [];
        if (!link || !url) return;
        this.url = url;
        resolve(link);
      });
      server.on("exit", () => reject(new Error(printed)));
    });
  }

  async stop() {
    if (this.server?.kill()) await once(this.server, "exit");
  }
}

/** Every test also holds the page to throwing nothing, opening no alert, and asking no other host. */
export const test = base.extend<{ project: Project }>({
  async project({ page }, provide) {
    const project = new Project();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
    page.on("request", (request) => !request.url().includes("//127.0.0.1:") && faults.push(request.url()));
    await provide(project);
    await project.stop();
    rmSync(project.dir, { recursive: true });
    expect(faults).toEqual([]);
  },
});

type Scope = Page | Locator;

export const button = (scope: Scope, name: string) => scope.getByRole("button", { name, exact: true });
export const link = (scope: Scope, name: string) => scope.getByRole("link", { name, exact: true });
export const field = (scope: Scope, label: string) =>
  scope.getByLabel(label, { exact: true }).and(scope.locator("input, select, [contenteditable]"));
export const row = (scope: Scope, text: string) => scope.getByRole("row").filter({ hasText: text });
export const box = (page: Page, id: string) => page.locator(`.react-flow__node[data-id="${id}"]`);

export const section = (page: Page, name: string) => page.getByRole("navigation", { name: "Sections" }).getByTitle(name).click();

export async function choose(scope: Scope, menu: string, item: string) {
  await button(scope, menu).click();
  await scope.getByRole("menuitem", { name: item, exact: true }).click();
}

export async function save(page: Page) {
  await button(page, "Save").click();
  await expect(page.getByText("Not saved")).toBeHidden();
}
