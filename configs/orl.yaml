# yaml-language-server: $schema=schema.json
# Faces with changing pose. data/README.md says where to get them.
data: {name: fetched, set: orl, path: ../data/orl}
protocol: {name: first, count: 5}
people: {swap: true}
recipes: [default, classic]
threshold: {target_fmr: 0.1%}
report: {title: ORL faces}
