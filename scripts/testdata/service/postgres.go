package main

import (
	"database/sql"
	"log"
	"sync"
	"time"

	_ "github.com/lib/pq"
)

const connectionCount = 12

// getDatabase connects as the variables PGHOST, PGUSER and PGDATABASE say.
var getDatabase = sync.OnceValue(func() *sql.DB {
	database, err := sql.Open("postgres", "sslmode=disable")
	if err != nil {
		log.Fatal(err)
	}
	database.SetMaxOpenConns(connectionCount)
	database.SetMaxIdleConns(connectionCount)
	return database
})

// newQuery opens every connection, and returns a call that holds one for about duration.
func newQuery(duration time.Duration) func() {
	query := func(duration time.Duration) {
		if _, err := getDatabase().Exec("SELECT pg_sleep($1)", duration.Seconds()); err != nil {
			log.Fatal(err)
		}
	}
	var connecting sync.WaitGroup
	for range connectionCount {
		connecting.Go(func() { query(100 * time.Millisecond) })
	}
	connecting.Wait()
	return func() { query(duration) }
}
