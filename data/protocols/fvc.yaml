# Paths are relative to the data folder.
source: {name: pattern, path: fvc, pattern: '{subject}_*.tif'}
protocol: {name: first, count: 4}
