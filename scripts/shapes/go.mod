module drover.dev/shapes

go 1.26
