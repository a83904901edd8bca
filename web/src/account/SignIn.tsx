import { useMutation } from "@tanstack/react-query";
import { useEffect, useState, type FormEvent } from "react";
import { answer, api } from "../api/client";
import { cache, session, showsError } from "../api/queries";
import { Button, Segments, TextField } from "../ui/controls";
import { Notice } from "../ui/states";

export function SignIn({ oidc }: { oidc?: string }) {
  const [way, setWay] = useState("password");
  const [user, setUser] = useState("");
  const [secret, setSecret] = useState("");
  useEffect(() => {
    document.title = "Sign in · weir";
    // What the last user saw is not for the next.
    cache.removeQueries({ predicate: (query) => query.queryKey[0] !== "session" });
  }, []);
  const signIn = useMutation({
    mutationFn: () =>
      answer(api.POST("/api/v1/session", { body: way === "token" ? { token: secret.trim() } : { user, password: secret } })),
    onSuccess: () => cache.invalidateQueries(session),
    ...showsError,
  });
  const submit = (event: FormEvent) => {
    event.preventDefault();
    signIn.mutate();
  };
  return (
    <main className="door">
      <form className="card stack" onSubmit={submit}>
        <img src="/logo.svg" alt="" />
        <h1>Sign in to weir</h1>
        <Segments
          label="Way to sign in"
          value={way}
          onChange={setWay}
          options={[
            ["password", "With a password"],
            ["token", "With a token"],
          ]}
        />
        {way === "password" && <TextField label="User" required autoFocus autoComplete="username" value={user} onChange={setUser} />}
        <TextField
          label={way === "token" ? "Token" : "Password"}
          type="password"
          required
          autoComplete="current-password"
          value={secret}
          onChange={setSecret}
        />
        <Notice text={signIn.error?.message} />
        <Button type="submit" look="primary" busy={signIn.isPending}>
          Sign in
        </Button>
        {oidc && (
          <a className="button" href={oidc}>
            Sign in with your organization
          </a>
        )}
        <small>
          The server's owner follows the link that <code>weir serve</code> printed. Others get a token from{" "}
          <code>weir token create USER</code>.
        </small>
      </form>
    </main>
  );
}
