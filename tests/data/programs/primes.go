// Writes its own CPU profile to the file that is its argument.
package main

import (
	"os"
	"runtime/pprof"
	"sort"
)

func divides(d, n int) bool { return n%d == 0 }

//go:noinline
func countPrimes(limit int) (count int) {
	for n := 2; n < limit; n++ {
		d := 2
		for d*d <= n && !divides(d, n) {
			d++
		}
		if d*d > n {
			count++
		}
	}
	return
}

//go:noinline
func sortNumbers(count int) int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = i * 7919 % 100003
	}
	sort.Ints(numbers)
	return numbers[count/2]
}

func main() {
	file, err := os.Create(os.Args[1])
	if err != nil {
		panic(err)
	}
	pprof.StartCPUProfile(file)
	println(countPrimes(2000000), sortNumbers(1000000))
	pprof.StopCPUProfile()
}
