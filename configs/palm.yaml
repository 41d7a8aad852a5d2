# yaml-language-server: $schema=schema.json
# Palms enrolled at one visit and probed at the next. data/README.md says where to get them.
data: {name: folders, path: ../data/palm/session*}
protocol: {name: first, count: 3, enrol_from: session1/*, probe_from: session2/*}
people: {swap: true}
recipes: [default, classic]
threshold: {target_fmr: 0.1%}
report: {title: Tongji palms}
