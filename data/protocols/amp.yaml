# Paths are relative to the data folder.
source: {name: pattern, path: amp, pattern: '{subject}??.bmp'}
protocol: {name: names, enrol: '?[024]0.bmp'}
