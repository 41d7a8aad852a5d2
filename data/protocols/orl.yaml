# Paths are relative to the data folder.
source: {name: folders, path: orl}
protocol: {name: first, count: 5}
