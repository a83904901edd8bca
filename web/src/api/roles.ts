import { useQuery } from "@tanstack/react-query";
import { same } from "./client";
import { session } from "./queries";

/** Each role includes those before it. */
export const roles = ["viewer", "integrator", "modeler", "administrator"] as const;
export type Role = (typeof roles)[number];

export const allSpaces = "*";

/** Returns a test for a role in a space or, without one, in any. It hides what the server would refuse. */
export function useCan() {
  const grants = useQuery({ ...session, refetchOnMount: false }).data?.grants ?? [];
  return (role: Role, space?: string) =>
    grants.some(
      (grant) =>
        roles.indexOf(grant.role) >= roles.indexOf(role) && (space === undefined || grant.space === allSpaces || same(grant.space, space)),
    );
}
