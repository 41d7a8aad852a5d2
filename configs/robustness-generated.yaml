# yaml-language-server: $schema=schema.json
# For `sidelobe robustness`: every sweep at its usual levels, on generated images.
data: {name: generated, people: 24, images: 8, difficulty: 0.6}
protocol: {name: first, count: 3}
recipes: [default, classic, mace]
threshold: {target_fmr: 1%}
report: {title: Robustness on generated palms}
