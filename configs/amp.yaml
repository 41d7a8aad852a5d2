# yaml-language-server: $schema=schema.json
# Faces with changing expression. data/README.md says where to get them.
data: {name: pattern, path: ../data/amp, pattern: '{subject}??.bmp'}
protocol: {name: names, enrol: '?[024]0.bmp'}
people: {swap: true}
recipes: [default, classic]
threshold: {target_fmr: 0.1%}
report: {title: CMU AMP faces}
