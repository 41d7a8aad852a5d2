# yaml-language-server: $schema=schema.json
# The filter family in the textbook pipeline, each with its default settings. Run `sidelobe fetch orl` first.
data: {name: fetched, set: orl, path: ../data/orl}
protocol: {name: first, count: 5}
people: {swap: true}
recipe: classic
grid:
  filter: [otsdf, mace, mvsdf, minace, umace, uotsdf, mach, mosse, asef, hbcom, mmcf]
threshold: {target_fmr: 1%}
report: {title: The filter family on ORL faces}
