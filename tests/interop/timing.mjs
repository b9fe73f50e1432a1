// For the benchmark: prints how many milliseconds a page of the console takes, with an empty cache, to show all its data.

import { launch } from "./chromium.mjs";

const [url, token] = process.argv.slice(2);
const browser = await launch();
const context = await browser.newContext();
// The first two runs also pay for the browser's own start.
for (let run = -2; run < 5; run++) {
  const page = await context.newPage();
  await (await context.newCDPSession(page)).send("Network.clearBrowserCache");
  await page.addInitScript((token) => {
    localStorage.setItem("token", token);
    window.ready = new Promise((resolve) => {
      const isReady = () => document.querySelector("main h1") && !document.querySelector("[aria-busy]");
      const look = () => isReady() && requestAnimationFrame(() => resolve(performance.now()));
      new MutationObserver(look).observe(document, { subtree: true, childList: true, attributes: true });
    });
  }, token);
  // A new tab's own start is no part of the page's time.
  await page.goto(new URL("/health", url).href);
  await page.waitForTimeout(1000);
  await page.goto(url);
  const time = await page.evaluate(() => window.ready);
  if (run >= 0) console.log(time);
  await page.close();
}
await browser.close();
