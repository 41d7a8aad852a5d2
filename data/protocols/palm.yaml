# Paths are relative to the data folder.
source: {name: folders, path: palm/session*}
protocol: {name: first, count: 3, enrol_from: session1/*, probe_from: session2/*}
