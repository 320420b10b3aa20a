"""The worklist's part in the walk."""

from tests.browser.walk.ledger import Facts
from tests.browser.walk.screen import Screen

KEYS = {"1": "positive", "2": "negative", "Backspace": ""}


class Worklist(Screen):
    def row(self, slide):
        return self.page.locator(f".work[data-slide='{slide}']")

    def act(self):
        slides = self._slides(".work")
        labelled = self._slides(".work:has([aria-pressed=true])")
        if not slides:
            return False
        withdraws = labelled and self.feels_like("worklist withdrawal")
        slide = self.choose(labelled if withdraws else slides)
        row = self.row(slide)
        key = "Backspace" if withdraws else self.random.choice(["1", "2", *KEYS])
        control = row.locator(f"[data-answer={KEYS[key]}]" if KEYS[key] else ".withdraw")
        if self.random.random() < 0.5 and control.is_enabled():
            self.device.click(control)
        else:
            self.device.click(row.locator(".tag").first)
            self.device.press(key)
        withdrawal = "worklist withdrawal" if slide in labelled else "withdrawal of nothing"
        self.gave("worklist label" if KEYS[key] else withdrawal, slide, KEYS[key])
        return True

    def _slides(self, selector):
        return self.page.locator(selector).evaluate_all("rows => rows.map(row => Number(row.dataset.slide))")

    def conclude(self):
        for slide, meant in {answer.subject: answer.meant for answer in self.waiting}.items():
            notice = self.page.locator("#refusals p", has_text=self.walk.scene.slide_names[slide])
            if not notice.count() or self._insists(notice):
                self.note(Facts.label_slide, slide, meant)
            row = self.row(slide)
            if row.count():  # a reload takes labelled slides off the list
                assert row.get_attribute("data-stage") == "stored"
                pressed = row.locator("[aria-pressed=true]").evaluate_all("all => all.map(one => one.dataset.answer)")
                self.note(Facts.shows_slide_label, slide, "".join(pressed))
        assert self.device.look().status == "Saved"

    def _insists(self, notice):
        insists = self.random.random() < 0.5
        self.did("refusal", notice.text_content(), "insists" if insists else "gives way")
        self.device.click(notice.get_by_role("button").nth(int(insists)))
        self.device.wait_until(self.is_saved, "her choice is saved")
        return insists
