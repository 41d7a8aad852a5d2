# Paths are relative to the data folder.
source: {name: folders, path: knuckle}
protocol: {name: positions, enrol: [1, 2, 3], probe: [7, 8, 9, 10, 11, 12]}
