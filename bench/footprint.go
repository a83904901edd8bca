package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"weir/internal/warehouse/store"
)

// process is the id of one that is running. What it uses is known only where there is /proc.
type process int

func (p process) read(file string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", p, file))
	return string(text)
}

func (p process) memory() int64 { return p.bytes("VmRSS") }

func (p process) peakMemory() int64 { return p.bytes("VmHWM") }

func (p process) bytes(field string) (kilobytes int64) {
	if match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindStringSubmatch(p.read("status")); match != nil {
		kilobytes, _ = strconv.ParseInt(match[1], 10, 64)
	}
	return kilobytes << 10
}

// cpu is the user and system time so far, which Linux counts in hundredths of a second.
func (p process) cpu() time.Duration {
	_, afterName, found := strings.Cut(p.read("stat"), ") ")
	if !found {
		return 0
	}
	fields := strings.Fields(afterName)
	user, _ := strconv.Atoi(fields[11])
	system, _ := strconv.Atoi(fields[12])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// meter returns a function that tells how many cores the processes have kept busy since now.
func meter(processes ...process) func() float64 {
	cpu := func() (sum time.Duration) {
		for _, p := range processes {
			sum += p.cpu()
		}
		return sum
	}
	began, before := time.Now(), cpu()
	return func() float64 { return (cpu() - before).Seconds() / time.Since(began).Seconds() }
}

// footprint is a server's resident memory, and the sizes of its store and its journal.
type footprint struct{ memory, file, journal int64 }

const journalFile = "journal.sqlite"

func (b *bench) footprint(pid int) footprint {
	return footprint{process(pid).memory(), b.size(store.File), b.size(journalFile) + b.size(journalFile+"-wal")}
}

// size is that of a file in the data folder.
func (b *bench) size(file string) int64 {
	info, err := os.Stat(b.path(".weir/default/" + file))
	if err != nil {
		return 0
	}
	return info.Size()
}

func (f footprint) String() string {
	return fmt.Sprintf("memory %d MB, file %d MB, journal %d kB", f.memory>>20, f.file>>20, f.journal>>10)
}
