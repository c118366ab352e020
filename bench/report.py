"""Turns the results of compare.py into tables and a chart. Run alone, it redraws those in docs/performance.md."""

import json
import re
import statistics
from pathlib import Path
from typing import Any

from contenders import BENCH, NATIVE, PEERS
from suite import STANDARD, VISION

# By "MODEL BATCH", then by peer.
Cases = dict[str, dict[str, Any]]

PAGE = BENCH.parent / "docs/performance.md"
PUBLISHED = BENCH / "results.json"


def table(heading: list[str], rows: list[list[str]], text_columns: int = 1) -> str:
    rule = "|" + "---|" * text_columns + "--:|" * (len(heading) - text_columns)
    lines = ["| " + " | ".join(row) + " |" for row in [heading, *rows]]
    return "\n".join([lines[0], rule, *lines[1:]])


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def ratio(value: float | None) -> str:
    """Losses are bold."""
    return "" if value is None else f"**{value:.2f}**" if round(value, 2) < 1 else number(value)


def summary(peers: dict[str, Any]) -> str:
    return "; ".join(
        f"{peer}: " + (it.get("failure") or f"{number(it['ms'])} / {number(it['gingham_ms'])} ms = {it['ratio']:.2f}")
        for peer, it in sorted(peers.items())
    )


def ratios(cases: Cases, peer: str) -> dict[str, float]:
    return {case: peers[peer]["ratio"] for case, peers in cases.items() if "ratio" in peers.get(peer, {})}


def native_table(cases: Cases) -> str:
    cases = {case: peers for case, peers in cases.items() if any("ratio" in peers.get(peer, {}) for peer in NATIVE)}
    by_peer = [ratios(cases, peer) for peer in NATIVE]
    timed = [peers["onnxruntime"] for peers in cases.values() if "gflop" in peers.get("onnxruntime", {})]
    with_shares = bool(timed)
    keys = {"gflop": "peak_gflops", "gb": "peak_gb_per_second"}
    peaks = {work: max((it[peak] for it in timed), default=0) for work, peak in keys.items()}
    rows = []
    for case, peers in cases.items():
        ours = next(peers[peer] for peer in NATIVE if "ratio" in peers.get(peer, {}))
        shares = [f"{1e3 * ours[key] / ours['gingham_ms'] / peaks[key]:.0%}" if key in ours else "" for key in peaks]
        rows.append([*case.rsplit(" ", 1), number(ours["gingham_ms"]), *(ratio(it.get(case)) for it in by_peer)])
        rows[-1] += shares * with_shares
    if not rows:
        return ""
    groups = {"torchvision's seven, batch 1": [f"{model} 1" for model in VISION], "all": list(cases)}
    for title, members in groups.items():
        if set(members) <= cases.keys():
            means = [
                statistics.geometric_mean(it[m] for m in members) if set(members) <= it.keys() else None
                for it in by_peer
            ]
            rows.append([f"Geometric mean: {title}", "", "", *map(ratio, means)] + ["", ""] * with_shares)
    heading = ["Model", "Batch", "Gingham, ms", *(PEERS[peer].title for peer in NATIVE)]
    text = table(heading + ["Of FMA peak", "Of bandwidth"] * with_shares, rows)
    if with_shares:
        text += f"\n\nThe highest peaks measured were {peaks['gflop']:.0f} GFLOP/s and {peaks['gb']:.0f} GB/s."
    return text


def device_table(cases: Cases) -> str:
    """The peers on Gingham's own device, and every peer that failed."""
    rows, failures = [], []
    for peer, contender in PEERS.items():
        for case, peers in cases.items():
            model, batch = case.rsplit(" ", 1)
            it = peers.get(peer, {})
            if "failure" in it:
                failures.append(f"- {contender.title}, on {model} at batch {batch}: {it['failure']}.")
            elif it and peer not in NATIVE:
                times = [number(it["ms"]), number(it["gingham_ms"]), ratio(it["ratio"])]
                rows.append(
                    [contender.title, {"opencl": "OpenCL", "vulkan": "Vulkan"}[contender.api], model, batch, *times]
                )
    heading = ["Peer", "API", "Model", "Batch", "Peer, ms", "Gingham, ms", "Ratio"]
    return "\n\n".join(filter(None, [table(heading, rows, 3) if rows else "", "\n".join(failures)]))


def startup_table(processes: dict[str, dict[str, float]], call: dict[str, Any]) -> str:
    keys = {"warm_s": "Warm, s", "cold_s": "Empty caches, s", "warm_mib": "Warm, MiB", "cold_mib": "Empty caches, MiB"}
    rows = [[title, *(number(it[key]) for key in keys)] for title, it in processes.items()]
    timed = {PEERS[peer].title: call[peer] for peer in NATIVE if "ms" in call[peer]}
    theirs = " and ".join(f"{1e3 * it['ms']:.1f} µs in {title}" for title, it in timed.items())
    ours = 1e3 * call["onnxruntime"]["gingham_ms"]
    sentence = f"A call of a two-layer dense model (64, 128, 10) from Python takes {ours:.1f} µs, against {theirs}."
    return f"{table(['Process', *keys.values()], rows)}\n\n{sentence}"


def draw_tables(drawn: dict[str, Any]) -> str:
    title = f"With the seed {drawn['seed']}, at commit {drawn['commit']}:"
    return "\n\n".join(filter(None, [title, native_table(drawn["cases"]), device_table(drawn["cases"])]))


def sections(results: dict[str, Any]) -> dict[str, str]:
    texts: dict[str, str] = {}
    if cases := results.get("standard"):
        texts.update(native=native_table(cases), device=device_table(cases))
    if "draws" in results:
        texts["unseen"] = "\n\n".join(map(draw_tables, results["draws"]))
    if "startup" in results:
        texts["startup"] = startup_table(results["startup"], results["call"])
    return texts


def draw(cases: Cases, path: Path) -> None:
    """Bars that start at a ratio of 1: a panel for the native libraries, and one for the peers on the same device."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "text.parse_math": False})
    kinds = {"Native CPU libraries": NATIVE, "On the same device": [peer for peer in PEERS if peer not in NATIVE]}
    panels = {title: {peer: it for peer in peers if (it := ratios(cases, peer))} for title, peers in kinds.items()}
    panels = {title: by_peer for title, by_peer in panels.items() if by_peer}
    if not panels:
        return
    heights = [3 + sum(map(len, by_peer.values())) for by_peer in panels.values()]
    figure = Figure(figsize=(8, 0.8 + 0.17 * sum(heights)), layout="constrained")
    plots = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for plot, (title, by_peer) in zip(plots, panels.items(), strict=True):
        shown = [case for case in cases if any(case in it for it in by_peer.values())]
        step = 0.8 / len(by_peer)
        for i, (peer, it) in enumerate(by_peer.items()):
            places = [shown.index(case) - 0.4 + step * (i + 0.5) for case in it]
            colour = f"C{list(PEERS).index(peer)}"
            bars = plot.barh(places, [r - 1 for r in it.values()], step, 1, color=colour, label=PEERS[peer].title)
            plot.bar_label(bars, [f"{r:.2f}" if r < 10 else f"{r:.0f}" for r in it.values()], padding=2, fontsize=7)
        every = [1, *(r for it in by_peer.values() for r in it.values())]
        room = 1.05 * (max(every) / min(every)) ** 0.08
        plot.set_xscale("log")
        fine = [0.7, 0.8, 0.9, 1.25, 2.5] if max(every) / min(every) < 5 else []
        ticks = sorted([0.1, 0.2, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 50, 100, 200, *fine])
        plot.set_xticks(ticks, map(str, ticks))
        plot.minorticks_off()
        plot.set(xlim=(min(every) / room, max(every) * room), ylim=(len(shown) - 0.5, -0.5))
        plot.set_yticks(range(len(shown)), [", batch ".join(case.rsplit(" ", 1)) for case in shown])
        plot.axvline(1, color="black", linewidth=0.8)
        plot.set_title(title, loc="left")
        plot.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    plots[-1].set_xlabel("The peer's time over Gingham's: above 1, Gingham is faster")
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def show(results: dict[str, Any], chart: Path) -> None:
    print("\n\n".join(filter(None, sections(results).values())))
    if cases := results["draws"][-1]["cases"] if "draws" in results else results.get("standard"):
        draw(cases, chart)
        print(f"\nChart: {chart}")


def publish(new: dict[str, Any]) -> None:
    """Results for the standard list replace only those of the same model, batch and peer. Draws are only added."""
    results = json.loads(PUBLISHED.read_text()) if PUBLISHED.exists() else {}
    cases = results.get("standard", {})
    for case, peers in new.get("standard", {}).items():
        cases.setdefault(case, {}).update(peers)
    order = [f"{model} {batch}" for batch in (1, 8) for model in STANDARD]
    draws = results.get("draws", []) + new.get("draws", [])
    results |= new | {"standard": {case: cases[case] for case in order if case in cases}, "draws": draws}
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.5g}"))
    PUBLISHED.write_text(json.dumps(rounded, indent=1) + "\n")

    page = PAGE.read_text()
    for name, text in sections(rounded).items():
        before, _, after = re.split(f"(<!-- {name} -->.*<!-- /{name} -->)", page, flags=re.DOTALL)
        page = f"{before}<!-- {name} -->\n\n{text}\n\n<!-- /{name} -->{after}"
    PAGE.write_text(page)
    draw(rounded["standard"], PAGE.with_suffix(".svg"))


if __name__ == "__main__":
    publish({})
