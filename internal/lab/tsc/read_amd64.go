package tsc

func read() uint64
