# yaml-language-server: $schema=schema.json
# For `sidelobe robustness`. Run `sidelobe fetch orl` first.
data: {name: fetched, set: orl, path: ../data/orl}
protocol: {name: first, count: 5}
people: {swap: true}
recipes: [default, classic, mace]
threshold: {target_fmr: 1%}
robustness:
  sweeps:
    noise: [30, 20, 15, 10, 5, 0, -5, -10, -15]
report: {title: Noise on ORL faces}
