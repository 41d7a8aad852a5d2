# yaml-language-server: $schema=schema.json
# Faces enrolled in frontal light and probed in all other light. data/README.md says where to get them.
data: {name: folders, path: ../data/yaleb}
protocol: {name: names, enrol: ['*A?00[05]E?[01]0.pgm', '*A?010E+00.pgm']}
people: {swap: true}
recipes: [default, classic]
threshold: {target_fmr: 0.1%}
report: {title: Extended Yale B faces}
