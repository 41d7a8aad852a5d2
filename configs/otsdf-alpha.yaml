# yaml-language-server: $schema=schema.json
# OTSDF from MACE (0) to MVSDF (1). `run` shows the errors, and `robustness` what each α gains in noise.
data: {name: fetched, set: orl, path: ../data/orl}
protocol: {name: first, count: 5}
people: {swap: true}
recipe: classic
grid:
  filter.alpha: [0, 0.001, 0.01, 0.1, 0.5, 0.9, 1]
threshold: {target_fmr: 1%}
robustness: {sweeps: [noise]}
report: {title: OTSDF's α on ORL faces}
