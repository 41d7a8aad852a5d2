# Paths are relative to the data folder.
source: {name: folders, path: pie, exclude: [s38]}
protocol: {name: positions, enrol: [2, 6, 15]}
