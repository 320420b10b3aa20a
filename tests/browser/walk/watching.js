// Reads the screen for the walk: its passing messages, what it showed at a press, and when it has come to rest.
(() => {
  const MESSAGES = "#toast, #advice, #review-item-note";
  const REST_MS = 40;
  let requests = 0;
  let activity = 0;
  let isLeaving = false;

  const shown = (selector) => {
    const found = document.querySelector(selector);
    return found?.checkVisibility() ? found.textContent : "";
  };
  const kept = (key) => JSON.parse(sessionStorage.getItem(key) ?? "[]");
  const keep = (key, value) => sessionStorage.setItem(key, JSON.stringify(value));

  const look = () => ({
    finding: shown("#finding-text"),
    spot: Number(document.querySelector("#review-item")?.dataset.id ?? 0),
    headline: shown("#review-item-reason"),
    stores: shown("#review-item-stores"),
    isSquare: Boolean(shown("[data-reply=drawn]")),
    isAsking: Boolean(shown("[data-reply=skip]:enabled")),
    label: document.querySelector("#answers [aria-pressed=true]")?.dataset.answer ?? "",
    status: shown("#save-state"),
    note: shown("#review-item-note") + shown("#problem") + shown("#unsaved-text"),
    remark: shown("#remark"),
  });

  const tiles = () =>
    [...document.querySelectorAll(".tile:has(path)")].map((tile) => ({
      id: tile.id,
      picture: tile.querySelector("img").src,
      path: tile.querySelector("path").getAttribute("d"),
      caption: tile.querySelector(".guess").textContent,
      tag: tile.querySelector(".tag").textContent,
      notes: tile.title,
    }));

  function takeMessages() {
    const messages = kept("walk-messages");
    keep("walk-messages", []);
    return messages;
  }

  async function rest() {
    for (let before = -1; requests || isLeaving || before !== activity || document.readyState !== "complete"; ) {
      before = activity;
      // Two timers, because on a busy machine the first may be due before the page has had a turn.
      for (const _ of [1, 2]) await new Promise((resolve) => setTimeout(resolve, REST_MS));
    }
  }

  const realFetch = window.fetch;
  window.fetch = async (...request) => {
    requests++;
    try {
      const response = await realFetch(...request);
      await response.clone().arrayBuffer();
      return response;
    } finally {
      requests--;
      activity++;
    }
  };
  addEventListener("beforeunload", () => {
    isLeaving = true;
  });
  for (const type of ["keydown", "click", "change"]) addEventListener(type, () => keep("walk-press", look()), true);
  new MutationObserver((changes) => {
    for (const { target, addedNodes } of changes) {
      if (addedNodes[0] && target.matches?.(MESSAGES))
        keep("walk-messages", [...kept("walk-messages"), addedNodes[0].textContent]);
    }
  }).observe(document, { childList: true, subtree: true });

  window.walk = { look, tiles, takeMessages, rest, atPress: () => kept("walk-press") };
})();
