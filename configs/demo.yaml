# yaml-language-server: $schema=schema.json
# What `sidelobe demo` runs. The images are generated, so it needs no download.
data: {name: generated, people: 32, images: 8, difficulty: 1.9}
protocol: {name: first, count: 3}
recipes: [default, classic]
threshold: {target_fmr: 1%}
report: {title: Demo on generated palms}
