# Paths are relative to the data folder.
source: {name: folders, path: yaleb}
protocol: {name: names, enrol: ['*A?00[05]E?[01]0.pgm', '*A?010E+00.pgm']}
