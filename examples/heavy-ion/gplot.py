"""A table and a plot of all samples, windows and harmonics."""

import sys
from pathlib import Path

import columns

COLOURS = {"ideal": "#2f6fdb", "viscous": "#c81e3a"}

# A parent's id is its step, then its values in the order of their names: centrality, n, sample.
results = {path.parent.parts[1:]: columns.read(path) for path in columns.listed(sys.argv[1])}
rows = [key[1:] for key in results if key[0] == "spectrum"]
windows = list(dict.fromkeys(window for window, _ in rows))
right = 70 + 140 * len(windows)
table = ["sample   window  events      v2   error      v3   error  mean pt"]
marks = [f'<path d="M50,20V290H{right}" fill="none" stroke="black"/>']
marks += [f'<text x="14" y="{295 - 18 * step}">{step / 100:.2f}</text>' for step in range(0, 15, 2)]
marks += [f'<text x="{95 + 140 * at}" y="310">{window}%</text>' for at, window in enumerate(windows)]
marks += ['<text x="60" y="20">v2 (filled) and v3 (open), by centrality</text>']
for index, (sample, colour) in enumerate(COLOURS.items()):
    marks.append(f'<text x="{60 + 50 * index}" y="40" fill="{colour}">{sample}</text>')
for window, sample in rows:
    cells = []
    for n, fill in (("2", COLOURS[sample]), ("3", "white")):
        [[flow, error, events]] = results["flow", window, n, sample]
        cells.append(f"{flow:7.4f} {error:7.4f}")
        x, y = 105 + 140 * windows.index(window) + 24 * list(COLOURS).index(sample), 290 - 1800 * flow
        bar = f'<path d="M{x},{y - 1800 * error:.1f}v{3600 * error:.1f}"/>'
        marks.append(
            f'<g stroke="{COLOURS[sample]}">{bar}<circle cx="{x}" cy="{y:.1f}" r="3" fill="{fill}"/></g>'
        )
    mean_pt = sum(pt * share for pt, share, _ in results["spectrum", window, sample])
    table.append(f"{sample:8} {window:6} {events:7.0f} {' '.join(cells)} {mean_pt:8.3f}")
Path("summary.txt").write_text("\n".join(table) + "\n")
look = f'width="{right + 10}" height="320" font-family="sans-serif" font-size="13"'
Path("flow.svg").write_text(f'<svg xmlns="http://www.w3.org/2000/svg" {look}>{"".join(marks)}</svg>\n')
