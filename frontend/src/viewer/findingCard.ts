/** The card that asks about a finding, and the white line around that finding. */
import Feature from "ol/Feature";
import VectorLayer from "ol/layer/Vector";
import VectorSource from "ol/source/Vector";
import { byId } from "../shared/dom";
import { classOptions } from "../shared/drawing/classList";
import type { Drawing } from "../shared/drawing/drawing";
import { toMap } from "../shared/slide/frame";
import { styleFor } from "../shared/slide/styles";
import type { FindingWalk } from "./findingWalk";

export class FindingCard {
  onFocus: () => void = () => {};
  private readonly marker = new Feature();
  private readonly otherClass = byId<HTMLSelectElement>("reject-as");

  constructor(
    private readonly walk: FindingWalk,
    private readonly drawing: Drawing,
  ) {
    const { slideMap, selection, shapes, classes } = drawing;
    this.marker.setStyle((feature, scale) => styleFor({ colour: "#ffffff", width: 2.5 }, feature, scale));
    slideMap.map.addLayer(new VectorLayer({ source: new VectorSource({ features: [this.marker] }), zIndex: 9 }));
    // A key must never decide a finding that is out of view.
    slideMap.map.on("moveend", () => {
      if (walk.focused && !slideMap.view.getAnimating() && !slideMap.isInView(walk.focused.geometry)) walk.focus(null);
    });
    walk.onChange = () => this.showFinding();
    walk.onArrive = ({ geometry }) => slideMap.showClosely(geometry);
    walk.onSettled = (shapeId) => selection.follow(shapeId);
    classes.onEdited(() => this.showFinding());
    shapes.onChange(() => this.showQuestion());
    byId("review-findings").onclick = () => void walk.step(1);
    byId("skip").onclick = () => void walk.step(1);
    byId("previous-finding").onclick = () => void walk.step(-1);
    byId("leave-findings").onclick = () => walk.focus(null);
    byId("accept").onclick = () => void walk.accept();
    byId("reject").onclick = () => void walk.decide(null);
    this.otherClass.onchange = () => {
      void walk.decide(Number(this.otherClass.value));
      this.otherClass.blur();
    };
  }

  private showFinding(): void {
    const finding = this.walk.focused;
    this.marker.setGeometry(finding ? toMap(finding.geometry) : undefined);
    this.showQuestion();
    this.onFocus();
    if (!finding) return;
    this.drawing.selection.choose(null);
    const others = this.drawing.classes.list.filter(({ id }) => id !== finding.class_id);
    this.otherClass.replaceChildren(new Option("It is really …", ""), ...classOptions(others));
  }

  private showQuestion(): void {
    const { card } = this.walk;
    byId("finding").hidden = !card;
    if (!card) return;
    byId("finding-text").textContent = card.text;
    // Disabled and not hidden, so that no other button moves under her finger.
    for (const id of ["accept", "reject", "reject-as"]) byId<HTMLButtonElement>(id).disabled = !card.takesAnswer;
  }
}
