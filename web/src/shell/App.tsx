import { useQuery } from "@tanstack/react-query";
import { Compass } from "lucide-react";
import { Component, Suspense, lazy, type ReactNode } from "react";
import { People } from "../account/People";
import { SignIn } from "../account/SignIn";
import { useLive } from "../api/live";
import { session } from "../api/queries";
import { TablePage } from "../data/TablePage";
import { Tables } from "../data/Tables";
import { Build } from "../edit/Build";
import { Deploy } from "../edit/Deploy";
import { Monitor } from "../monitor/Monitor";
import { ObjectPage } from "../monitor/ObjectPage";
import { RunPage } from "../monitor/RunPage";
import { Runs } from "../monitor/Runs";
import { Usage } from "../monitor/Usage";
import { Empty, Failure, Loaded, Loading } from "../ui/states";
import { Toasts } from "../ui/toast";
import { Link, usePath } from "./router";
import { Sidebar } from "./Sidebar";

const Lineage = lazy(() => import("../lineage/Lineage"));
const Console = lazy(() => import("../data/Console"));
const Editor = lazy(() => import("../edit/Editor"));

export function App() {
  const signedIn = useQuery(session);
  return (
    <>
      <Loaded query={signedIn}>{(who) => (who.user ? <Frame user={who.user} /> : <SignIn oidc={who.oidc} />)}</Loaded>
      <Toasts />
    </>
  );
}

function Frame({ user }: { user: string }) {
  const stream = useLive();
  const segments = usePath();
  if (stream === "connecting") return <Loading />;
  return (
    <div className="frame">
      <a className="skip button" href="#content">
        Skip to content
      </a>
      <Sidebar user={user} section={segments[0] ?? ""} />
      <main id="content" tabIndex={-1}>
        {stream === "lost" && (
          <div className="offline" role="alert">
            The connection to weir is lost, so this page may be out of date. Trying again…
          </div>
        )}
        <Boundary key={segments.slice(0, segments[0] === "edit" ? 3 : 2).join("/")}>
          <Suspense fallback={<Loading />}>{view(segments)}</Suspense>
        </Boundary>
      </main>
    </div>
  );
}

function view([section = "", id, detail]: string[]) {
  if (section === "") return <Monitor />;
  if (section === "objects" && id) return <ObjectPage id={id} tab={detail} />;
  if (section === "runs") return id ? <RunPage id={Number(id)} /> : <Runs />;
  if (section === "lineage") return <Lineage />;
  if (section === "tables") return id ? <TablePage id={id} tab={detail} /> : <Tables />;
  if (section === "sql") return <Console />;
  if (section === "usage") return <Usage />;
  if (section === "build") return <Build />;
  if (section === "edit" && id && detail) return <Editor kind={id} id={detail} />;
  if (section === "deploy") return <Deploy />;
  if (section === "people") return <People tab={id} />;
  return (
    <Empty icon={Compass} title="There is no such page">
      <Link to="/">Go to the monitor</Link>
    </Empty>
  );
}

/** Keeps a fault in one page from blanking the app. A part of the bundle is also missing after weir was upgraded. */
class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError = (error: Error) => ({ error });

  override render() {
    return this.state.error ? <Failure error={this.state.error} retry={() => location.reload()} /> : this.props.children;
  }
}
