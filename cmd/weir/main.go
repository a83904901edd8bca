// Weir replicates source systems into a local warehouse, and keeps SQL
// transformations of them up to date.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	_ "time/tzdata"

	"weir/internal/api"
	"weir/internal/cli"
)

func main() {
	// It is never touched, and so takes no memory. Without it the heap is so small that streaming rows means collecting all the time.
	ballast := make([]byte, 16<<20)
	// A limit on file size is to fail a write, as a full disk does, and not end the process.
	signal.Ignore(syscall.SIGXFSZ)
	ctx, release := stopOnSignals()
	code := cli.Run(ctx, os.Args[1:], cli.Options{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		Connectors: connectors, ReleaseSignals: release,
	})
	runtime.KeepAlive(ballast)
	os.Exit(code)
}

// stopOnSignals makes the first signal finish the batch in hand, the second
// cancel it, and the third end the process.
func stopOnSignals() (_ context.Context, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	drain := make(chan struct{})
	ctx, cancel := context.WithCancel(api.WithDrain(context.Background(), drain))
	go func() {
		<-signals
		close(drain)
		<-signals
		cancel()
		signal.Stop(signals)
	}()
	return ctx, func() { signal.Stop(signals) }
}
