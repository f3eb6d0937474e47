// Command vcsim serves govmomi's vCenter simulator behind a layer that refuses what vCenter refuses.
//
// The simulator alone accepts nearly any request, so a test that passes on it proves little about placement.
// docs/strict-vcenter.md lists what the layer enforces, and dispatch.go is where a call enters it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	address := flag.String("l", "127.0.0.1:8989", "address to listen on; port 0 picks a free one")
	username := flag.String("username", "user", "user name; any name that begins with it is accepted too")
	password := flag.String("password", "pass", "password of every user")
	inventoryFile := flag.String("inventory", "", "JSON file with the Inventory to start with")
	flag.Parse()

	if err := run(&url.URL{Host: *address, User: url.UserPassword(*username, *password)}, *inventoryFile); err != nil {
		log.Fatal(err)
	}
}

func run(listen *url.URL, inventoryFile string) error {
	if flag.NArg() > 0 {
		return errors.New("vcsim takes flags only; see -h")
	}
	stopped, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer release()

	var initial inventory
	if inventoryFile != "" {
		file, err := os.Open(inventoryFile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := decode(file, &initial); err != nil {
			return fmt.Errorf("%s: %w", inventoryFile, err)
		}
	}

	v, err := start(listen, &initial)
	if err != nil {
		return err
	}
	defer v.stop()

	fmt.Printf("https://%s/sdk\n", v.service.Listen.Host)
	<-stopped.Done()
	return nil
}
