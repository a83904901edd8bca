import { defineConfig } from "@playwright/test";
import { execFileSync } from "node:child_process";

// `go test ./e2e -run WebApp` runs the tests, and `go run ./bench web` the measurement.
export default defineConfig({
  testDir: "tests",
  projects: [process.env.BENCH_LINK ? { name: "bench", testMatch: "*.bench.ts" } : { name: "tests", testMatch: "*.spec.ts" }],
  workers: 1,
  reporter: "list",
  timeout: 300_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1440, height: 900 },
    locale: "en-GB",
    timezoneId: "Europe/Madrid",
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    contextOptions: { reducedMotion: "reduce" },
    launchOptions: {
      executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
      args: ["--disable-quic", "--disable-gpu"],
    },
  },
});
