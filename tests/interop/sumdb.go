// Checks a log, as JSON on standard input, with Go's own packages for transparency logs.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type input struct {
	Verifier string
	Entries  []string
	Receipts []struct {
		Index      int64
		Entry      string
		Proof      tlog.RecordProof
		Checkpoint string
	}
	Growth []struct {
		Older, Newer string
		Consistency  tlog.TreeProof
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var in input
	check(json.NewDecoder(os.Stdin).Decode(&in))
	verifier := must(note.NewVerifier(in.Verifier))

	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	for index, entry := range in.Entries {
		stored = append(stored, must(tlog.StoredHashes(int64(index), []byte(entry), reader))...)
	}

	open := func(checkpoint string) tlog.Tree {
		opened := must(note.Open([]byte(checkpoint), note.VerifierList(verifier)))
		lines := strings.Split(opened.Text, "\n")
		tree := tlog.Tree{N: must(strconv.ParseInt(lines[1], 10, 64)), Hash: must(tlog.ParseHash(lines[2]))}
		if lines[0] != verifier.Name() || tree.Hash != must(tlog.TreeHash(tree.N, reader)) {
			log.Fatal("the checkpoint is not that of the entries")
		}
		return tree
	}
	for _, receipt := range in.Receipts {
		tree := open(receipt.Checkpoint)
		leaf := tlog.RecordHash([]byte(receipt.Entry))
		check(tlog.CheckRecord(receipt.Proof, tree.N, tree.Hash, receipt.Index, leaf))
	}
	for _, step := range in.Growth {
		older, newer := open(step.Older), open(step.Newer)
		check(tlog.CheckTree(step.Consistency, newer.N, newer.Hash, older.N, older.Hash))
	}
	fmt.Println(len(in.Receipts), "receipts,", len(in.Growth), "consistency proofs")
}
